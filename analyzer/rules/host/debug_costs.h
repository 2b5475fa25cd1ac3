// What each aid to debugging costs in the steady steps, as the edit that takes it away.
#pragma once

#include <cstdint>

#include "analyzer/replay/edit.h"

namespace stepscope::analyzer {

struct DebugCost {
  std::int64_t ns = 0;    // On the host, over the steady time.
  bool is_shown = false;  // The events prove that the aid is on, whatever the settings say.
  Edit edit;
};

// The time for which launches wait for their own kernels, if nearly all do.
DebugCost cost_of_blocking_launches(const LinkedRank& rank);
// A traceback for each operator of the forward pass, and a test of each gradient.
DebugCost cost_of_anomaly_mode(const LinkedRank& rank);
// The calls that allocate or free through the driver.
DebugCost cost_of_uncached_allocator(const LinkedRank& rank);
// A part of the time in Python, which is slower under a tracer.
DebugCost cost_of_tracer(const LinkedRank& rank, double part);

}  // namespace stepscope::analyzer
