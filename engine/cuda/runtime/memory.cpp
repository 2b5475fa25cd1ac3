// Memory from the driver, and copies between the host and GPUs.
#include <cuda_runtime_api.h>

#include "engine/cuda/check.h"
#include "engine/cuda/context.h"
#include "engine/cuda/runtime/devices.h"
#include "engine/cuda/runtime/plug_in.h"

namespace stepscope::engine::cuda {
namespace {

bool found_room(cudaError_t status, std::string_view call) {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // Or a library would take it for the result of its own next launch.
    return false;
  }
  check(status, call);
  return true;
}

}  // namespace

std::byte* CudaBackend::reserve_memory(std::int64_t bytes) {
  void* memory = nullptr;
  if (!found_room(cudaMalloc(&memory, bytes), "cudaMalloc")) return nullptr;
  return static_cast<std::byte*>(memory);
}

void CudaBackend::release_memory(std::byte* memory) {
  // Queued work may still use it, and cudaFree does not promise to wait.
  check(cudaStreamSynchronize(current_stream()), "cudaStreamSynchronize");
  check(cudaFree(memory), "cudaFree");
}

std::byte* CudaRuntime::reserve_pinned(int device, std::int64_t bytes) {
  select_device(device);
  void* memory = nullptr;
  if (!found_room(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable), "cudaHostAlloc")) {
    return nullptr;
  }
  return static_cast<std::byte*>(memory);
}

void CudaRuntime::release_pinned(int device, std::byte* memory) {
  select_device(device);
  check(cudaFreeHost(memory), "cudaFreeHost");
}

void CudaRuntime::copy_in(gpu::Queue queue, std::byte* to, const std::byte* from,
                          std::int64_t bytes, int other_device) {
  select_device(queue.device);
  if (other_device < 0) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, queue.stream),
          "cudaMemcpyAsync");
  } else {
    check(cudaMemcpyPeerAsync(to, queue.device, from, other_device, bytes, queue.stream),
          "cudaMemcpyPeerAsync");
  }
}

void CudaRuntime::copy_to_host(gpu::Queue queue, std::byte* to, const std::byte* from,
                               std::int64_t bytes) {
  select_device(queue.device);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, queue.stream), "cudaMemcpyAsync");
}

}  // namespace stepscope::engine::cuda
