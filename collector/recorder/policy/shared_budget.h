// Makes the recorders of one job give detail to the same steps under an overhead budget.
//
// Each recorder's governor would find a share of its own, and a collective can be matched only in a
// step that all its ranks have. The ranks wait for each other, so the steps of any one show what
// detail costs the job. The first recorder therefore decides for all. It announces each new share
// some seconds before the step from which that holds, and the others look once a second. Without
// word from it, each goes by its own governor, whose share is at least part of any larger one.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "collector/recorder/files/job_membership.h"

namespace stepscope::recorder {

// Shares are in the units of spool::Plan.
struct ShareChange {
  // At a step with `quiet_steps` after it on which the two shares agree, if one comes soon. A
  // recorder may then be late by that many.
  static ShareChange plan(std::uint32_t from, std::uint32_t to, std::int64_t earliest_step,
                          std::int64_t quiet_steps);

  static ShareChange at_once(std::uint32_t share) { return {share, share, 0}; }

  std::uint32_t share_at(std::int64_t steps_done) const { return steps_done < step ? from : to; }

  std::uint32_t from = 0;
  std::uint32_t to = 0;
  std::int64_t step = 0;
};

class SharedBudget {
 public:
  SharedBudget(const JobMembership& job, double budget) : job_{&job}, budget_{budget} {}

  // Call it at each poll, with what this recorder's governor says. `step_ns` is 0 before any step.
  ShareChange share(std::uint32_t own, std::int64_t steps_done, std::int64_t step_ns);

 private:
  void lead(std::uint32_t own, std::int64_t steps_done, std::int64_t step_ns);
  void follow(std::int64_t steps_done);

  const JobMembership* job_;
  double budget_;
  std::optional<std::uint32_t> first_share_;  // All recorders begin with the same.
  std::optional<ShareChange> change_;
  std::optional<std::chrono::steady_clock::time_point> first_step_;
  std::chrono::steady_clock::time_point next_look_;
};

}  // namespace stepscope::recorder
