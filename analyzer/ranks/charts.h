// Timelines and memory curves are most of a rank's report, so a large job keeps those of few ranks.
#pragma once

#include <vector>

#include "analyzer/report.h"

namespace stepscope::analyzer {

constexpr std::size_t most_ranks_with_charts = 8;

// Spares the slowest ranks and those that wait least, among which a straggler is, and leaves only
// those in the list. A rank that is not spared now would not be among more ranks either.
void drop_most_charts(std::vector<RankReport*>& ranks);

}  // namespace stepscope::analyzer
