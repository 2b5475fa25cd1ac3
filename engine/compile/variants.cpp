#include "engine/compile/variants.h"

#include <algorithm>
#include <utility>

namespace stepscope::engine {
namespace {

constexpr std::size_t max_plans_per_variant = 128;

template <class T>
void move_to_front(std::vector<T>& list, typename std::vector<T>::iterator item) {
  std::rotate(list.begin(), item, item + 1);
}

}  // namespace

Variants::Match Variants::match(Variant& variant, const Signature& call) {
  if (!variant.signature.accepts(call, variant.dynamic)) return {};
  const auto exact = std::ranges::find_if(
      variant.plans, [&](const auto& plan) { return plan->signature.accepts(call); });
  const bool has_plan = exact != variant.plans.end();
  if (has_plan) move_to_front(variant.plans, exact);

  const std::shared_ptr<const Plan>& plan = variant.plans.front();
  Match match{.variant = variant.number};
  const Captures::State state = plan->trace.captures.check(match.captured);
  if (state == Captures::State::changed) return {};
  // A function that broke the graph at one size is not tried again at every other.
  const bool is_broken = !plan->trace.break_cause.empty();
  if (has_plan || is_broken) match.plan = plan;
  match.has_no_room = !match.plan && variant.plans.size() >= max_plans_per_variant;
  match.is_ready = is_broken || (has_plan && state == Captures::State::valid);
  return match;
}

Variants::Match Variants::find(const Signature& call) {
  Match best;
  for (auto variant = variants_.begin(); variant != variants_.end(); ++variant) {
    Match found = match(*variant, call);
    if (found.is_ready) {
      move_to_front(variants_, variant);
      return found;
    }
    if (best.variant == none)
      best = {.variant = found.variant, .plan = found.plan, .has_no_room = found.has_no_room};
  }
  return best;
}

std::optional<Mismatch> Variants::explain_miss(const Signature& call) const {
  if (variants_.empty()) return std::nullopt;
  const Variant& latest = variants_.front();
  Mismatch why;
  Tensors captured;
  if (latest.signature.accepts(call, latest.dynamic, &why)) {
    latest.plans.front()->trace.captures.check(captured, &why);
  }
  return why;
}

int Variants::add_variant(std::shared_ptr<const Plan> plan, bool dynamic) {
  Variant added{.number = count(), .signature = plan->signature};
  if (dynamic) {
    for (const Variant& variant : variants_) {
      for (const auto& other : variant.plans) {
        added.signature.mark_changed_dims(other->signature, added.dynamic);
      }
    }
  }
  added.plans.push_back(std::move(plan));
  return variants_.insert(variants_.begin(), std::move(added))->number;
}

void Variants::add_plan(int variant, std::shared_ptr<const Plan> plan) {
  const auto owner = std::ranges::find(variants_, variant, &Variant::number);
  auto& plans = owner->plans;
  std::erase_if(plans, [&](const auto& old) { return old->signature.accepts(plan->signature); });

  plans.insert(plans.begin(), std::move(plan));
  move_to_front(variants_, owner);
}

}  // namespace stepscope::engine
