#include "analyzer/metrics/steps/overhead.h"

#include <algorithm>

#include "analyzer/replay/detail_cost.h"
#include "analyzer/units.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

constexpr std::int64_t fewest_steps = 5;
// No comparison of steps can show what the summary of a step costs, since every step has one.
// This is what it took for a small transformer in PyTorch, on the machine of docs/performance.md.
constexpr std::int64_t summary_ns = 70'000;

bool is_summary(const StepFacts& step) { return step.detail == StepDetail::summary; }

}  // namespace

bool has_own_times(std::span<const StepFacts> steps) {
  const std::int64_t count = std::ranges::count_if(steps, is_summary);
  return count >= fewest_steps && 4 * count >= std::ssize(steps);
}

std::vector<std::int64_t> own_costs(std::span<const StepFacts> steps,
                                    std::vector<std::int64_t> costs_ns) {
  if (!has_own_times(steps)) return costs_ns;
  std::vector<std::int64_t> detailed_ns;
  std::vector<std::int64_t> plain_ns;
  for (std::size_t at = 0; at < steps.size(); ++at)
    (is_summary(steps[at]) ? plain_ns : detailed_ns).push_back(costs_ns[at]);
  const std::int64_t added_ns =
      lower_median(std::move(detailed_ns)) - lower_median(std::move(plain_ns));
  for (std::size_t at = 0; added_ns > 0 && at < steps.size(); ++at) {
    if (!is_summary(steps[at])) costs_ns[at] = std::max<std::int64_t>(costs_ns[at] - added_ns, 0);
  }
  return costs_ns;
}

std::vector<std::int64_t> own_costs(const RankReport& rank) {
  return own_costs(timed_steps(rank), rank.step_costs_ns);
}

std::span<const StepFacts> timed_steps(const RankReport& rank) {
  // The saved reports of version 0.1.0 have no such facts.
  if (rank.step_facts.size() < rank.warmup_steps + rank.step_costs_ns.size()) return {};
  return std::span{rank.step_facts}.subspan(rank.warmup_steps, rank.step_costs_ns.size());
}

std::optional<Overhead> overhead_of(const RankReport& rank) {
  const std::span<const StepFacts> steps = timed_steps(rank);
  if (steps.empty()) return std::nullopt;
  // Only a recording of PyTorch has settings.
  const std::int64_t summaries_ns = rank.host.settings.empty() ? 0 : summary_ns * std::ssize(steps);
  const std::optional<std::int64_t> measured_ns = measure_detail_ns(steps);
  if (!measured_ns && !rank.profiler_ns && summaries_ns == 0) return std::nullopt;

  const std::int64_t detail_ns = measured_ns.value_or(rank.profiler_ns.value_or(0) /
                                                      std::max<std::int64_t>(rank.steady_steps, 1));
  const std::int64_t details_ns =
      detail_ns * (std::ssize(steps) - std::ranges::count_if(steps, is_summary));
  std::int64_t total_ns = 0;
  for (const std::int64_t ns : rank.step_costs_ns) total_ns += ns;
  const std::int64_t own_ns = std::max(total_ns - details_ns - summaries_ns, total_ns / 10);
  const bool is_own = has_own_times(steps);
  return Overhead{.share = share_of(details_ns + summaries_ns, own_ns),
                  .detail_ns = detail_ns,
                  .is_measured = measured_ns.has_value(),
                  .share_in_step_times = is_own ? 0 : share_of(details_ns, own_ns),
                  .has_own_times = is_own};
}

}  // namespace stepscope::analyzer
