// Infers what a block was for from where it was made, how long it lived and where it was freed.
#include <algorithm>
#include <limits>
#include <optional>

#include "analyzer/link/linked_rank.h"
#include "dialects/pytorch/memory_names.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;
using trace::Kind;
using trace::Role;

constexpr std::int64_t never_ns = std::numeric_limits<std::int64_t>::max();

enum class Setting : std::uint8_t { none, model, backward, optimizer, zero_grad, loader };

bool is_work_of_a_model(const trace::Site& site) {
  return site.kind == Kind::module || site.role == Role::matmul || site.role == Role::convolution ||
         site.role == Role::attention || site.role == Role::normalization;
}

class Inference {
 public:
  explicit Inference(const LinkedRank& rank) : rank_{rank} {
    find_passes();
    for (std::size_t site = 0; site < rank.catalog.site_count(); ++site) {
      const auto id = static_cast<trace::SiteId>(site);
      const bool is_range = rank.catalog[id].kind == Kind::range;
      traits_.push_back(is_range ? pytorch::traits_of(rank.catalog.name(id)) : pytorch::Traits{});
    }
  }

  Category category_of(const Block& block) const {
    const Setting end = setting(block.freed_in);
    if (block.made_in == no_span)
      return end == Setting::zero_grad ? Category::gradient : Category::unknown;
    const Interval life{
        rank_.events.memory[block.made].time_ns,
        block.freed == no_memory_event ? never_ns : rank_.events.memory[block.freed].time_ns};
    const Setting origin = setting(block.made_in);
    if (origin == Setting::loader) return Category::input;
    if (const SpanIndex op = requesting_operator(rank_, block.made_in);
        op != no_span && life.end_ns <= rank_.events.spans[op].end_ns()) {
      return Category::temporary;
    }
    if (const auto category = by_wrapper(block, life)) return *category;
    if (origin == Setting::backward)
      return outlives_backward(life, end) ? Category::gradient : Category::autograd_detail;
    // What backward frees was saved for it.
    if (origin == Setting::model || end == Setting::backward) return Category::activation;
    if (origin == Setting::optimizer) {
      if (life.end_ns == never_ns) return Category::optimizer_state;
      return end == Setting::optimizer ? Category::temporary : Category::unknown;
    }
    return rank_.is_in_loop(rank_.events.spans[block.made_in]) ? by_place_in_loop(life)
                                                               : Category::unknown;
  }

 private:
  // What FSDP and DDP make in a pass for themselves, outside the model that they wrap.
  std::optional<Category> by_wrapper(const Block& block, const Interval& life) const {
    const SpanIndex around = rank_.enclosing(block.made_in, [this](const trace::Span& span) {
      return rank_.site(span).kind == Kind::module || span.sequence != trace::absent ||
             traits_of(span).has(pytorch::Trait::gathers_weights, pytorch::Trait::replicated_model);
    });
    if (around == no_span) return std::nullopt;
    const pytorch::Traits traits = traits_of(rank_.events.spans[around]);
    if (traits.has(pytorch::Trait::gathers_weights)) return Category::parameter;
    if (traits.has(pytorch::Trait::replicated_model) && life.end_ns == never_ns)
      return Category::gradient;
    return std::nullopt;
  }

  pytorch::Traits traits_of(const trace::Span& span) const {
    return traits_[static_cast<std::size_t>(span.site)];
  }

  Setting setting(SpanIndex span) const {
    const Owner owner = rank_.attribution.of(span);
    const auto clears = [this](const trace::Span& each) {
      return rank_.site(each).role == Role::zero_grad;
    };
    switch (owner.phase) {
      case Phase::backward: return Setting::backward;
      case Phase::data: return Setting::loader;
      case Phase::optimizer:
        return rank_.enclosing(span, clears) != no_span ? Setting::zero_grad : Setting::optimizer;
      default: return owner.module != no_module ? Setting::model : Setting::none;
    }
  }

  // A forward pass runs from a model's first work to backward, an update, a batch or a step's end.
  void find_passes() {
    for (SpanIndex at = 0; at < rank_.events.spans.size(); ++at) {
      const trace::Span& span = rank_.events.spans[at];
      if (!rank_.is_in_loop(span)) continue;
      const trace::Site& site = rank_.site(span);
      const bool is_update = site.role == Role::optimizer_step;
      if (is_update) updates_ns_.push_back(span.start_ns);
      const bool is_open = !forward_.empty() && span.start_ns < forward_.back().end_ns;
      const Phase phase = rank_.attribution.of(at).phase;
      if (is_update || phase == Phase::backward || phase == Phase::data) {
        if (is_open) forward_.back().end_ns = span.start_ns;
      } else if (!is_open && is_work_of_a_model(site)) {
        const SpanIndex op = requesting_operator(rank_, at);
        forward_.push_back({op == no_span ? span.start_ns : rank_.events.spans[op].start_ns,
                            end_of_step_at(span.start_ns)});
      }
    }
  }

  std::int64_t end_of_step_at(std::int64_t time_ns) const {
    const auto& steps = rank_.events.steps;
    const auto next = std::ranges::upper_bound(steps, time_ns, {}, &trace::Step::start_ns);
    return next == steps.end() ? never_ns : next->start_ns;
  }

  auto next_forward(std::int64_t time_ns) const {
    return std::ranges::upper_bound(forward_, time_ns, {}, &Interval::start_ns);
  }

  bool outlives_backward(const Interval& life, Setting end) const {
    if (end == Setting::backward) return false;
    if (end == Setting::zero_grad || life.end_ns == never_ns) return true;
    const auto update = std::ranges::upper_bound(updates_ns_, life.start_ns);
    const auto forward = next_forward(life.start_ns);
    return (update != updates_ns_.end() && *update < life.end_ns) ||
           (forward != forward_.end() && forward->start_ns < life.end_ns);
  }

  Category by_place_in_loop(const Interval& life) const {
    const auto next = next_forward(life.start_ns);
    const bool is_first = next == forward_.begin();
    if (!is_first && std::prev(next)->contains(life.start_ns)) return Category::activation;
    if (next == forward_.end()) return Category::unknown;
    if (life.end_ns <= next->start_ns) return Category::temporary;
    // Weights and caches are made ahead of a pass too, but a batch is soon replaced.
    const auto passes_served = next_forward(life.end_ns - 1) - next;
    const bool is_replaced = life.end_ns == never_ns ? !is_first && passes_served == 1
                                                     : passes_served <= most_passes_of_a_batch;
    return is_replaced ? Category::input : Category::unknown;
  }

  static constexpr std::ptrdiff_t most_passes_of_a_batch = 3;

  const LinkedRank& rank_;
  std::vector<pytorch::Traits> traits_;  // By site.
  std::vector<Interval> forward_;
  std::vector<std::int64_t> updates_ns_;
};

}  // namespace

void infer_categories(const LinkedRank& rank, std::vector<Block>& blocks) {
  std::optional<Inference> inference;
  for (Block& block : blocks) {
    const trace::MemoryEvent& event = rank.events.memory[std::min(block.made, block.freed)];
    if (rank.catalog.sources[rank.catalog.source_of(event)].categories != trace::Provenance::none)
      continue;
    if (!inference) inference.emplace(rank);
    block.category = inference->category_of(block);
    block.is_inferred = block.category != Category::unknown;
  }
}

}  // namespace stepscope::analyzer
