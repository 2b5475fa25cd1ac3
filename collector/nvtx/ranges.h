// NVTX's ranges and marks, as spans.
#pragma once

#include "collector/nvtx/names.h"

namespace stepscope::nvtx {

constexpr int no_level = -1;

// Both return the range's level in its domain, from 0. Popping an empty stack gives `no_level`.
int push_range(const Domain& domain, stepscope_site site);
int pop_range(const Domain& domain);

// An id that is unknown, or has already ended, is ignored.
nvtxRangeId_t start_range(stepscope_site site);
void end_range(nvtxRangeId_t id);

void mark(stepscope_site site);

}  // namespace stepscope::nvtx
