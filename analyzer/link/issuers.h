#pragma once

#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// For each of the rank's collectives, the span in which the loop asked for it, or no_span. That has
// the user's line, which a span on a library's own thread lacks.
std::vector<SpanIndex> find_issuers(const LinkedRank& rank);

}  // namespace stepscope::analyzer
