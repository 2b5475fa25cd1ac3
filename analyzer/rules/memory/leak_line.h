// Which line keeps the memory that a process gains.
#pragma once

#include <set>

#include "analyzer/link/linked_rank.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

// Adds to the summary, and sets the location only if the evidence points at one line. Returns
// whether all growth was in the framework, with nothing to suggest that the job keeps it.
bool add_leak_line(const LinkedRank& rank, const std::set<trace::SourceId>& sources,
                   const Interval& time, std::int64_t bytes_per_step, Finding& finding);

}  // namespace stepscope::analyzer
