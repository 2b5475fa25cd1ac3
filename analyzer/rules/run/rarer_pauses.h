// What checkpoint-stall and evaluation-share have in common: the cure is to pause less often.
#pragma once

#include <string>

#include "analyzer/evidence/pause_tally.h"
#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

struct PauseWords {
  std::string_view title;
  std::string_view noun;
  // `every` is the number of steps from one pause to the next that is advised, or 0 if unknown.
  std::string (*advise)(const LinkedRank& rank, std::string_view span_name, std::int64_t every);
};

// `aim` is the share of the training time that the pauses should still take.
Verdict check_pauses(const Subject& subject, PauseKind kind, const Threshold& least_share,
                     double aim, const PauseWords& words);

}  // namespace stepscope::analyzer
