#include "analyzer/replay/detail_cost.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

constexpr std::size_t fewest_steps = 5;
// A machine's speed drifts, so steps that are further apart tell little about each other.
constexpr std::size_t most_distance = 16;
constexpr double clear_errors = 3;
// A cost that is known to within this part of a step is measured, even if it is about 0.
constexpr double fine_doubt = 0.01;

// The standard error of the median, were the noise normal.
double error_of(const Spread& spread, std::size_t count) {
  return 1.86 * static_cast<double>(spread.deviation) / std::sqrt(static_cast<double>(count));
}

}  // namespace

std::optional<std::int64_t> measure_detail_ns(std::span<const StepFacts> steps) {
  std::vector<std::int64_t> detailed_ns;
  std::vector<std::int64_t> plain_ns;
  std::size_t next_plain = 0;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (!steps[at].is_steady || steps[at].state != StepState::usual) continue;
    detailed_ns.push_back(steps[at].cost_ns());
    next_plain = std::max(next_plain, at - std::min(at, most_distance));
    for (; next_plain < std::min(at + most_distance + 1, steps.size()); ++next_plain) {
      const StepFacts& near = steps[next_plain];
      if (near.detail == StepDetail::summary && near.state == StepState::usual)
        plain_ns.push_back(near.cost_ns());
    }
  }
  if (std::min(detailed_ns.size(), plain_ns.size()) < fewest_steps) return std::nullopt;
  const Spread detailed{detailed_ns};
  const Spread plain{plain_ns};
  const auto added_ns = static_cast<double>(detailed.median - plain.median);
  const double doubt_ns = clear_errors * std::hypot(error_of(detailed, detailed_ns.size()),
                                                    error_of(plain, plain_ns.size()));
  // Detail makes no step shorter, so steps that seem so differ in some other way.
  if (added_ns < -doubt_ns ||
      doubt_ns > std::max(added_ns, fine_doubt * static_cast<double>(plain.median)))
    return std::nullopt;
  return std::max<std::int64_t>(detailed.median - plain.median, 0);
}

}  // namespace stepscope::analyzer
