#include "collector/recorder/overhead_governor.h"

#include <algorithm>
#include <cmath>

#include "collector/probe/spool/control.h"

namespace stepscope::recorder {
namespace {

constexpr std::size_t compared_steps = spool::Plan::window_steps;
constexpr std::size_t remembered_windows = 64;
// Until so many windows are measured, the cost is taken to be the first guess at least.
constexpr std::size_t fewest_windows = 5;
constexpr double first_guess = 0.1;
// No comparison of steps can show what the summaries cost. It is about this part of detail's cost,
// since both grow with the number of operators.
constexpr double cost_of_summaries = 0.125;
constexpr double least_part_for_detail = 0.2;
// Without steps of both kinds, a change of the cost would go unseen.
constexpr double least_share = 1.0 / 4096;
constexpr double most_share = 15.0 / 16;

double quantile_of(const auto& values, double part) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const double place = part * static_cast<double>(sorted.size() - 1);
  return std::lerp(sorted[static_cast<std::size_t>(place)],
                   sorted[static_cast<std::size_t>(std::ceil(place))], place - std::floor(place));
}

}  // namespace

void OverheadGovernor::see(const trace::Step& step) {
  if (!step.has_detail) {
    with_ns_.clear();
    without_ns_.push_back(std::max<std::int64_t>(step.duration_ns, 1));
    if (without_ns_.size() > compared_steps) without_ns_.pop_front();
    return;
  }
  if (without_ns_.empty()) return;
  with_ns_.push_back(step.duration_ns);
  if (with_ns_.size() < compared_steps) return;
  costs_.push_back(quantile_of(with_ns_, 0.5) / quantile_of(without_ns_, 0.5) - 1);
  if (costs_.size() > remembered_windows) costs_.pop_front();
  without_ns_.clear();
}

double OverheadGovernor::share() const {
  if (budget_ <= 0) return 0;
  double cost = costs_.size() < fewest_windows ? first_guess : 0;
  if (!costs_.empty()) {
    // Noise is charged as a cost: this is about one standard error of the median.
    const double doubt = (quantile_of(costs_, 0.75) - quantile_of(costs_, 0.25)) /
                         std::sqrt(static_cast<double>(costs_.size()));
    cost = std::max(cost, std::max(quantile_of(costs_, 0.5), 0.0) + doubt);
  }
  const double left = std::max(budget_ - cost_of_summaries * cost, budget_ * least_part_for_detail);
  return cost <= 0 ? most_share : std::clamp(left / cost, least_share, most_share);
}

}  // namespace stepscope::recorder
