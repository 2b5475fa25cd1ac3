#include "collector/recorder/policy/overhead_governor.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "collector/probe/spool/control.h"

namespace stepscope::recorder {
namespace {

constexpr std::size_t compared_steps = spool::Plan::window_steps;
constexpr std::size_t most_window_steps = 64;
constexpr std::size_t remembered_windows = 64;
constexpr std::size_t fewest_windows = 5;
constexpr std::size_t fewest_priced_steps = 3;
constexpr std::size_t most_priced_steps = 32;
constexpr std::int64_t steps_in_mean = 1024;
// So many standard errors make a difference between the times and the price a real one.
constexpr double clear_errors = 3;
// Of the room. The rest is a margin for wrong prices, and pays for the rare phases.
constexpr double part_for_windows = 0.4;
// Of the budget. Steps may be so short that their summaries alone would take all of it.
constexpr double least_room = 0.125;
// A rare phase may overdraw the account by as much as starting the recording takes.
constexpr double overdraft_ns = 20e6;
constexpr double no_windows = 1.0 / spool::Plan::whole_share;
// What only the times show to be cheap must go on being timed, which takes steps of both kinds.
constexpr double most_timed_share = 15.0 / 16;

double quantile_of(const auto& values, double part) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  const double place = part * static_cast<double>(sorted.size() - 1);
  return std::lerp(sorted[static_cast<std::size_t>(place)],
                   sorted[static_cast<std::size_t>(std::ceil(place))], place - std::floor(place));
}

void remember(std::deque<double>& costs, double cost) {
  costs.push_back(cost);
  if (costs.size() > remembered_windows) costs.pop_front();
}

// About one standard error of their median.
double error_of(const std::deque<double>& costs) {
  return (quantile_of(costs, 0.75) - quantile_of(costs, 0.25)) /
         std::sqrt(static_cast<double>(costs.size()));
}

}  // namespace

void OverheadGovernor::see(const trace::Step& step, std::int64_t events, const Prices& prices) {
  // The first step has the events of the job's set-up too, and is like no other.
  if (steps_++ == 0) return;
  if (!latest_done_ns_) timing_.add(step.duration_ns, step.has_detail);
  const std::int64_t running_ns = step.duration_ns - std::max<std::int64_t>(step.compile_ns, 0);
  double own_ns = std::max(static_cast<double>(running_ns), 1.0);
  if (step.has_detail) {
    const double detail_ns = static_cast<double>(events) * prices.event;
    own_ns = std::max(own_ns - detail_ns, own_ns / 4);
    priced_steps_.push_back({detail_ns, own_ns});
    if (priced_steps_.size() > most_priced_steps) priced_steps_.pop_front();
    credit_ns_ -= std::max(detail_ns + (cost_ - priced_) * own_ns, 0.0);
  }
  summary_ns_ = prices.summary;
  mean_step_ns_ +=
      (own_ns - mean_step_ns_) / static_cast<double>(std::min(steps_ - 1, steps_in_mean));
  credit_ns_ += room() * own_ns;
}

void OverheadGovernor::see_gpu_time(const trace::Step& step) {
  if (!latest_done_ns_) timing_ = {};
  const std::int64_t done_ns = step.start_ns + std::max(step.duration_ns, step.gpu_done_ns);
  timing_.add(done_ns - std::max(step.start_ns, latest_done_ns_.value_or(step.start_ns)),
              step.has_detail);
  latest_done_ns_ = done_ns;
}

// A stall makes the mean look cheap, and the median passes over a rare step with very many events.
double OverheadGovernor::priced_cost() const {
  std::vector<double> costs;
  double detail_ns = 0;
  double own_ns = 0;
  for (const PricedStep& step : priced_steps_) {
    costs.push_back(step.detail_ns / step.own_ns);
    detail_ns += step.detail_ns;
    own_ns += step.own_ns;
  }
  return std::max(quantile_of(costs, 0.5),
                  detail_ns / std::min(own_ns, mean_step_ns_ * static_cast<double>(costs.size())));
}

double OverheadGovernor::room() const {
  return std::max(budget_ - summary_ns_ / mean_step_ns_, least_room * budget_);
}

double OverheadGovernor::share() {
  if (budget_ <= 0) return 0;
  if (priced_steps_.size() < fewest_priced_steps) return no_windows;
  priced_ = priced_cost();
  cost_ = timing_.correct(priced_);
  if (cost_ <= room()) return priced_ <= room() ? 1 : most_timed_share;
  const double window_ns = cost_ * mean_step_ns_ * spool::Plan::window_steps;
  is_saving_up_ = credit_ns_ < (is_saving_up_ ? window_ns : 0);
  return is_saving_up_ ? no_windows : std::max(part_for_windows * room() / cost_, no_windows);
}

bool OverheadGovernor::can_afford(std::int64_t time_ns) const {
  return budget_ > 0 &&
         std::max(cost_, 0.0) * static_cast<double>(time_ns) <= credit_ns_ + overdraft_ns;
}

// A GPU's tracer wakes a step before a window and goes to rest in the step after it. So those two
// steps are no part of the comparison's base, and what they take beyond it is the window's cost
// too.
void OverheadGovernor::Timing::add(std::int64_t step_ns, bool has_detail) {
  const std::int64_t duration_ns = std::max<std::int64_t>(step_ns, 1);
  if (has_detail) {
    if (without_ns_.size() > 1) with_ns_.push_back(duration_ns);
    if (with_ns_.size() > most_window_steps) with_ns_.pop_front();
    return;
  }
  if (with_ns_.empty()) {
    without_ns_.push_back(duration_ns);
    if (without_ns_.size() > compared_steps + 1) without_ns_.pop_front();
    return;
  }
  const std::int64_t before_ns = without_ns_.back();
  without_ns_.pop_back();
  const double base_ns = quantile_of(without_ns_, 0.5);
  const auto spread_over_window = [&](std::int64_t edge_ns) {
    return (static_cast<double>(edge_ns) / base_ns - 1) / static_cast<double>(with_ns_.size());
  };
  if (with_ns_.size() >= compared_steps) {
    remember(costs_, quantile_of(with_ns_, 0.5) / base_ns - 1);
    remember(waking_costs_, spread_over_window(before_ns));
    remember(resting_costs_, spread_over_window(duration_ns));
  }
  without_ns_.clear();
  with_ns_.clear();
}

double OverheadGovernor::Timing::correct(double priced) const {
  if (costs_.size() < fewest_windows) return priced;
  const double timed =
      quantile_of(costs_, 0.5) + quantile_of(waking_costs_, 0.5) + quantile_of(resting_costs_, 0.5);
  const double doubt = clear_errors * std::hypot(error_of(costs_), error_of(waking_costs_),
                                                 error_of(resting_costs_));
  return timed - doubt > priced ? timed : std::min(priced, std::max(timed, 0.0) + doubt);
}

}  // namespace stepscope::recorder
