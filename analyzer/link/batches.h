// What the trace shows of the data loader.
#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// The loop asks for a batch, until it has one.
struct BatchRequest {
  Interval time;
  SpanIndex span = no_span;
  bool makes_it = false;  // Itself, having no workers.
};

// A loader has started new workers for another pass over its data.
struct Restart {
  Interval starting;
  std::size_t first_request = 0;  // The one before it found the old pass at its end.
};

struct Batches {
  // Threads cannot be counted, since each epoch may start new ones.
  std::int64_t workers() const;
  // How often the workers can deliver a batch. 0 if they are not seen.
  std::int64_t pace_ns() const;

  // In order, and apart from each other: a loader that wraps another is asked once.
  std::vector<BatchRequest> requests;
  // One for each batch that a worker made, in order of their start. Few sources see workers.
  std::vector<Interval> worker_jobs;
  std::set<std::string_view> worker_names;
  std::vector<Restart> restarts;
};

Batches find_batches(const LinkedRank& rank);

}  // namespace stepscope::analyzer
