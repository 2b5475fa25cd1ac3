#pragma once

#include <cmath>
#include <numeric>

#include "analyzer/link/steps/steps.h"
#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

// The machine is read in steps without detail too. Where there are no others, there is nothing to
// replay, and the fix is taken to save `lost` of each step, unless that is 0.
inline Diagnosis with_saving(const LinkedRank& rank, Finding finding, Edit fix, double lost) {
  if (!rank.periods.empty()) return {std::move(finding), std::move(fix)};
  const std::vector<std::int64_t> costs_ns = costs_of(rank, steps_after_warmup(rank));
  if (costs_ns.empty() || lost == 0) return {std::move(finding)};
  const std::int64_t saved_ns =
      std::llround(lost * std::accumulate(costs_ns.begin(), costs_ns.end(), 0.0));
  finding.saving_ns = saved_ns;
  finding.saving_ns_per_step = finding.saving_alone_ns_per_step = saved_ns / std::ssize(costs_ns);
  return {std::move(finding)};
}

}  // namespace stepscope::analyzer
