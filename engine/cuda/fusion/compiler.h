#pragma once

#include <vector>

#include "engine/cuda/fusion/source.h"

namespace stepscope::engine::cuda {

// What cudaLibraryLoadData takes for a GPU of this capability: machine code, or PTX if the GPU is
// newer than NVRTC. Throws with NVRTC's log.
std::vector<char> compile_kernel(const KernelSource& source, int capability);

}  // namespace stepscope::engine::cuda
