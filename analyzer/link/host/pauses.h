// The times in which the training loop did something else than train.
#pragma once

#include <vector>

#include "analyzer/link/indices.h"
#include "base/intervals.h"

namespace stepscope::analyzer {

struct Pause {
  Interval time;
  SpanIndex span = no_span;  // None if it was inferred.
};

struct Pauses {
  std::vector<Pause> each;  // In order, and apart from each other.
  Coverage time;
};

// Over the whole run, whatever the range of steps. Steps without detail have only their totals.
struct LoopPauses {
  Pauses collections;  // Of garbage.
  Pauses checkpoints;
  Pauses evaluations;
};

}  // namespace stepscope::analyzer
