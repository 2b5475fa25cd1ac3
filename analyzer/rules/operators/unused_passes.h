// Forward passes whose graph no backward pass uses.
//
// A pass is a run of operators that add to autograd's graph, between others that are
// differentiated. Only the model's heavy work decides: an argmax or a metric may dangle from any
// graph. A pass counts once its backward can no longer come, that is when every optimizer has
// stepped since. So gradient accumulation, a pipeline and the end of a trace make none. What a
// backward pass recomputes for an activation checkpoint is part of that backward pass.
#pragma once

#include <vector>

#include "analyzer/evidence/operators.h"

namespace stepscope::analyzer {

struct UnusedPass {
  Interval time;
  std::vector<SpanIndex> nodes;  // The operators that added to the graph.
  std::int64_t heavy_nodes = 0;
};

struct ForwardPasses {
  std::vector<UnusedPass> unused;  // In order.
  std::vector<SpanIndex> used_nodes;
  bool trains = false;  // The trace has a backward pass or an update.
  // It trains, but no backward operator names its forward one.
  bool lacks_links = false;
};

ForwardPasses find_forward_passes(const LinkedRank& rank);

}  // namespace stepscope::analyzer
