#pragma once

#include <vector>

#include "analyzer/evidence/operators.h"

namespace stepscope::analyzer {

// One update by an optimizer that is not fused, and so goes through its tensors several times.
struct OptimizerLoop {
  SpanIndex step = no_span;
  Interval time;  // From its first operator until its temporaries are freed.
  // The operators that compute on a tensor. A CPU runs those inside a foreach operator too.
  std::vector<SpanIndex> updates;
  std::int64_t tensors = 0;
  bool is_on_gpu = false;
  bool is_foreach = false;  // On a GPU, `updates` and `tensors` then count whole lists.

  double operators_per_tensor() const {
    return static_cast<double>(updates.size()) / static_cast<double>(tensors);
  }
  bool goes_by_lists() const { return is_foreach && is_on_gpu; }
};

// Those in the steady steps.
std::vector<OptimizerLoop> find_optimizer_loops(const LinkedRank& rank, const Operators& operators);

}  // namespace stepscope::analyzer
