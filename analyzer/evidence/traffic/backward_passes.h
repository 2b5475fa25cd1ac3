// The loop's backward passes, of which an update has one for each micro-batch.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// Times are the host's.
struct BackwardPass {
  Interval time;
  SpanIndex call = no_span;     // None if the trace shows only the pass's nodes.
  std::int64_t forward_ns = 0;  // When forward work began since the last pass. Else its own start.
  std::int64_t until_ns = end_of_time_ns;  // When the next forward work, pass or update began.
  bool follows_update = false;             // An optimizer has stepped since the last pass.
};

// In order, over the whole trace.
std::vector<BackwardPass> find_backward_passes(const LinkedRank& rank);

}  // namespace stepscope::analyzer
