// Counts changes to what models are made of that leave no mark on the tensors that they held.
#pragma once

#include <atomic>
#include <cstdint>

#include "engine/core/tracer.h"

namespace stepscope::engine {

inline std::atomic<std::uint64_t> structure_version = 0;

// Makes every compiled function trace its next call again.
inline void note_structure_change() {
  if (!active_tracer) ++structure_version;
}

}  // namespace stepscope::engine
