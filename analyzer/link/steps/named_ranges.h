// Steps that are ranges which the user has named. The report is then about those ranges alone.
#pragma once

#include <algorithm>

#include "analyzer/link/linked_rank.h"
#include "trace/model/range_steps.h"

namespace stepscope::analyzer {

inline bool has_range_steps(const LinkedRank& rank) {
  return std::ranges::any_of(rank.events.sources, [&](trace::SourceId id) {
    return !rank.events.steps.empty() && trace::has_range_steps(rank.catalog.sources[id]);
  });
}

// The time before, between and after them, which no table counts. Empty with any other steps.
inline Coverage outside_ranges(const LinkedRank& rank) {
  if (!has_range_steps(rank)) return {};
  Coverage inside;
  for (const trace::Step& step : rank.events.steps) inside.add(interval_of(step));
  return Coverage{inside.gaps_in(all_time)};
}

}  // namespace stepscope::analyzer
