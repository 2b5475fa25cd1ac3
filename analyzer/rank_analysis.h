// Reduces a rank to what the job's analysis needs of it, so that its events can go.
#pragma once

#include <vector>

#include "analyzer/analyze.h"
#include "analyzer/plan/savings.h"
#include "analyzer/ranks/calls.h"
#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

struct RankAnalysis {
  RankReport report;
  std::vector<Verdict> verdicts;  // One for each rule. Their edits have gone into the scenarios.
  RankCalls calls;
  RankSchedule schedule;
  Scenarios scenarios;
};

// Adds the rank's fixes to `order`, which all ranks of the job share.
RankAnalysis analyze_rank(const LinkedRank& rank, const AnalysisOptions& options, FixOrder& order);

}  // namespace stepscope::analyzer
