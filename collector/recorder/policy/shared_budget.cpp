#include "collector/recorder/policy/shared_budget.h"

#include <algorithm>
#include <sstream>
#include <string>

#include "collector/probe/spool/control.h"
#include "collector/recorder/files/trace_file.h"

namespace stepscope::recorder {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_looks = 1s;
constexpr auto time_to_be_heard = 3s;
constexpr std::int64_t most_searched_steps = 256;

}  // namespace

ShareChange ShareChange::plan(std::uint32_t from, std::uint32_t to, std::int64_t earliest_step,
                              std::int64_t quiet_steps) {
  spool::Plan before;
  spool::Plan after;
  before.share = from;
  after.share = to;
  std::int64_t first = earliest_step;
  for (std::int64_t step = first; step < earliest_step + most_searched_steps; ++step) {
    if (before.is_in_share(step) != after.is_in_share(step)) first = step + 1;
    if (step - first >= quiet_steps) return {from, to, first};
  }
  return {from, to, earliest_step};
}

ShareChange SharedBudget::share(std::uint32_t own, std::int64_t steps_done, std::int64_t step_ns) {
  if (!first_share_) first_share_ = own;
  if (!job_->has_peers() || step_ns <= 0) return ShareChange::at_once(own);
  const auto now = std::chrono::steady_clock::now();
  if (!first_step_) first_step_ = now;
  if (job_->is_first()) {
    lead(own, steps_done, step_ns);
  } else if (now >= next_look_) {
    next_look_ = now + time_between_looks;
    follow(steps_done);
  }
  if (change_) return *change_;
  return ShareChange::at_once(now < *first_step_ + time_to_be_heard ? *first_share_ : own);
}

void SharedBudget::lead(std::uint32_t own, std::int64_t steps_done, std::int64_t step_ns) {
  const std::uint32_t present = change_ ? change_->to : first_share_.value_or(own);
  const bool is_near = 8 * std::min(own, present) >= 7 * std::max(own, present);
  if (change_ && (is_near || steps_done < change_->step)) return;
  change_ = ShareChange::plan(present, own, steps_done + 2 + time_to_be_heard / 1ns / step_ns,
                              2 + 2 * poll_interval / 1ns / step_ns);
  job_->post(std::to_string(budget_) + ' ' + std::to_string(change_->from) + ' ' +
             std::to_string(change_->to) + ' ' + std::to_string(change_->step));
}

void SharedBudget::follow(std::int64_t steps_done) {
  std::istringstream words{job_->notice()};
  std::string budget;
  ShareChange change;
  words >> budget >> change.from >> change.to >> change.step;
  if (!words || budget != std::to_string(budget_)) {
    change_.reset();
  } else if (!change_ || steps_done >= change_->step) {
    change_ = change;
  }
}

}  // namespace stepscope::recorder
