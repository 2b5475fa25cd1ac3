// Reduces a rank to what the job's analysis needs of it, so that its events can go.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/analyze.h"
#include "analyzer/plan/savings.h"
#include "analyzer/ranks/calls.h"
#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

// By the rule's place in the table. A verdict is large, and most are clean, so those are left out.
struct RankVerdicts {
  explicit RankVerdicts(std::vector<Verdict> of_each_rule);

  Diagnosis* find(std::size_t rule);  // Or null.
  Verdict take(std::size_t rule);

  std::map<std::size_t, Diagnosis> diagnoses;  // Their edits have gone into the scenarios.
  std::map<std::size_t, NotChecked> unchecked;
};

struct RankAnalysis {
  // With the parts of each step. Those are large for a long run, so they wait until the events have
  // gone.
  RankReport take_report();

  RankReport report;
  RankVerdicts verdicts;
  RankCalls calls;
  RankSchedule schedule;
  Scenarios scenarios;
  std::vector<ByPart<std::int64_t>> parts_of_detailed_steps;
};

// Adds the rank's fixes to `order`, which all ranks of the job share.
RankAnalysis analyze_rank(const LinkedRank& rank, const AnalysisOptions& options, FixOrder& order);

}  // namespace stepscope::analyzer
