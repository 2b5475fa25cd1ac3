// What a hang has added to a rank's time. That is no training, and the rule `hang` speaks of it.
#pragma once

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// Whether a recorder saw the rank stand still, and never saw the job go on.
bool has_stood_still(const LinkedRank& rank);

// Whether the step ended only after that, as by a timeout.
bool has_hung(const LinkedRank& rank, const trace::Step& step);

// Ends the windows where the wait began that the rank stood still in.
void cut_off_hang(const LinkedRank& rank, std::vector<Interval>& windows);

}  // namespace stepscope::analyzer
