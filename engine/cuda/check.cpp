#include "engine/cuda/check.h"

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace stepscope::engine::cuda {

void throw_failure(std::string_view call, std::string_view reason) {
  throw std::runtime_error{std::string{call}.append(" failed: ").append(reason)};
}

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or a library would take it for the result of its own next launch.
  throw_failure(call, cudaGetErrorString(status));
}

}  // namespace stepscope::engine::cuda
