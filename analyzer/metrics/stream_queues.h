// How far the host ran ahead of the GPU.
#pragma once

#include <cstdint>
#include <vector>

namespace stepscope::analyzer {

class LinkedRank;

struct StreamQueue {
  std::int64_t device = 0;
  std::int64_t stream = 0;
  std::int64_t launches = 0;
  // From the end of a launch to the start of its work, or 0 if the work started sooner.
  std::int64_t median_delay_ns = 0;
  std::int64_t p95_delay_ns = 0;
  std::int64_t early_starts = 0;  // Before the launch began: the two clocks disagree.
  // The unfinished work that a launch found ahead of its own.
  std::int64_t median_depth = 0;
  std::int64_t max_depth = 0;
};

// Of the steps after warm-up: the streams whose launches are in the trace, the busiest first.
std::vector<StreamQueue> stream_queues(const LinkedRank& rank);

}  // namespace stepscope::analyzer
