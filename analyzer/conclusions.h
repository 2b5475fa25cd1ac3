// From the reduced ranks to the report: their meetings, the rules over the job, and the savings.
#pragma once

#include <vector>

#include "analyzer/rank_analysis.h"

namespace stepscope::analyzer {

// Fills in the report's ranks, findings and rules. The ranks are in order, with one origin of time.
void conclude(std::vector<RankAnalysis> ranks, const FixOrder& order,
              const AnalysisOptions& options, Report& report);

}  // namespace stepscope::analyzer
