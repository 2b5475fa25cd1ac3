#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <utility>

#include "engine/cuda/check.h"
#include "engine/cuda/context.h"
#include "engine/cuda/kernels/plan.h"

namespace stepscope::engine::cuda {

// Queues a kernel on the current stream. Unlike <<<>>>, this is C++ and gives a status.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Geometry& geometry, Arguments&&... arguments) {
  if (geometry.blocks.x == 0) return;
  const cudaLaunchConfig_t config{
      .gridDim = geometry.blocks, .blockDim = geometry.threads, .stream = current_stream()};
  check(cudaLaunchKernelEx(&config, kernel, std::forward<Arguments>(arguments)...), "launch");
}

}  // namespace stepscope::engine::cuda
