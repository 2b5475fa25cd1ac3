#include <algorithm>
#include <numeric>

#include "analyzer/link/steps/paused_steps.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/metrics.h"
#include "analyzer/metrics/steps/overhead.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

// Of the steps that hold no evaluation or checkpoint. Empty if none holds one, or if most that
// train do, since it is then a part of the step. A profiler may count each evaluated batch.
std::vector<std::int64_t> costs_without_pauses(const LinkedRank& rank, bool only_summaries) {
  const std::span<const trace::Step> steps = steps_after_warmup(rank);
  const auto counts = [&](const trace::Step& step) {
    return !only_summaries || !step.has_stored_detail();
  };
  const auto pauses = [](const trace::Step& step) { return set_aside_ns(step) > 0; };
  if (std::ranges::none_of(steps, pauses)) return {};
  std::vector<std::int64_t> costs_ns;
  for (const trace::Step& step : steps) {
    if (counts(step) && !pauses(step)) costs_ns.push_back(rank.facts_of(step).cost_ns());
  }
  const std::int64_t usual_ns = lower_median(costs_ns);
  const std::int64_t also_training = std::ranges::count_if(steps, [&](const trace::Step& step) {
    return counts(step) && pauses(step) &&
           2 * (step.duration_ns - std::max<std::int64_t>(step.evaluation_ns, 0)) > usual_ns;
  });
  return also_training <= std::ssize(costs_ns) + 1 ? costs_ns : std::vector<std::int64_t>{};
}

}  // namespace

std::optional<StepTimes> step_times(const LinkedRank& rank) {
  const std::span<const trace::Step> steps = steps_after_warmup(rank);
  if (steps.empty()) return std::nullopt;
  const auto facts = std::span{rank.step_facts}.subspan(rank.warmup_steps, steps.size());
  std::vector<std::int64_t> costs_ns;
  costs_ns.reserve(facts.size());
  for (const StepFacts& each : facts) costs_ns.push_back(each.cost_ns());
  costs_ns = own_costs(facts, std::move(costs_ns));
  StepTimes times{.total_ns = std::reduce(costs_ns.begin(), costs_ns.end())};
  const bool only_summaries = has_own_times(facts);
  if (only_summaries) {
    costs_ns.clear();
    for (const StepFacts& each : facts) {
      if (each.detail == StepDetail::summary) costs_ns.push_back(each.cost_ns());
    }
  }
  const auto in_order_at = [&](std::size_t place) {
    std::ranges::nth_element(costs_ns, costs_ns.begin() + static_cast<std::ptrdiff_t>(place));
    return costs_ns[place];
  };
  const std::size_t count = costs_ns.size();
  times.p95_ns = in_order_at((95 * count + 99) / 100 - 1);  // The nearest rank.
  if (std::vector<std::int64_t> plain_ns = costs_without_pauses(rank, only_summaries);
      !plain_ns.empty()) {
    costs_ns = std::move(plain_ns);
  }
  times.median_ns = (in_order_at((costs_ns.size() - 1) / 2) + in_order_at(costs_ns.size() / 2)) / 2;
  return times;
}

std::vector<trace::StepSource> step_sources(const LinkedRank& rank) {
  std::vector<trace::StepSource> merged;
  for (const trace::SourceId id : rank.events.sources) {
    // Two optimizers of one process may share a name, so only earlier processes are searched.
    const auto earlier_count = std::ssize(merged);
    for (const trace::StepSource& source : rank.catalog.sources[id].step_sources) {
      const auto earlier_end = merged.begin() + earlier_count;
      const auto same =
          std::ranges::find(merged.begin(), earlier_end, source.name, &trace::StepSource::name);
      if (same == earlier_end) {
        merged.push_back(source);
      } else {
        same->count += source.count;
      }
    }
  }
  return merged;
}

}  // namespace stepscope::analyzer
