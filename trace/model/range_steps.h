// How a source tells that its steps are the ranges which the user has named with --step-range.
#pragma once

#include <algorithm>
#include <string_view>

#include "trace/model/catalog.h"

namespace stepscope::trace {

// That row of its `step_sources` has this name, and then the pattern.
constexpr std::string_view range_source_prefix = "range ";

inline bool counts_ranges(const StepSource& row) {
  return row.name.starts_with(range_source_prefix);
}

inline bool has_range_steps(const Source& source) {
  return std::ranges::any_of(source.step_sources, counts_ranges);
}

constexpr std::string_view ranges_overlapped =
    "step ranges overlapped; of each group, only the first to end is a step";

}  // namespace stepscope::trace
