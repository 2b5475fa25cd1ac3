// Whether a cost will come again, or was paid once.
#pragma once

#include <algorithm>
#include <span>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// It goes on if it has come three times, and the run has not gone without it for three times as
// many steps as lie between two. `times` is in order.
inline bool goes_on(const LinkedRank& rank, std::span<const Interval> times) {
  if (times.size() < 3) return false;
  const auto steps_after = [&](const Interval& time) {
    return rank.steps.end() -
           std::ranges::upper_bound(rank.steps, time.start_ns, {}, &trace::Step::start_ns);
  };
  const std::ptrdiff_t since = steps_after(times.back());
  return since * (std::ssize(times) - 1) <= 3 * (steps_after(times.front()) - since);
}

}  // namespace stepscope::analyzer
