// What recording cost the job, and how long its steps take without that.
//
// A recording that has steps both with and without detail shows what detail costs. Any other trace
// has only the estimate of replay/profiler_cost.h, and its step times have that cost in them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analyzer/report.h"

namespace stepscope::analyzer {

// Whether so many of these steps are without detail that they can stand for all.
bool has_own_times(std::span<const StepFacts> steps);

// The cost of each step. If `has_own_times`, those with detail are less what that adds.
std::vector<std::int64_t> own_costs(std::span<const StepFacts> steps,
                                    std::vector<std::int64_t> costs_ns);
std::vector<std::int64_t> own_costs(const RankReport& rank);

// The steps that RankReport::step_costs_ns is about.
std::span<const StepFacts> timed_steps(const RankReport& rank);

// Shares are of the time that the steps after warm-up would have taken unrecorded.
struct Overhead {
  double share = 0;
  std::int64_t detail_ns = 0;      // What detail adds to a step that has it.
  bool is_measured = false;        // If not, `detail_ns` is an estimate, and likely too low.
  double share_in_step_times = 0;  // The part of detail's cost that is left in them.
  bool has_own_times = false;
};

// Nothing without steps, or if nothing is known of the cost.
std::optional<Overhead> overhead_of(const RankReport& rank);

}  // namespace stepscope::analyzer
