// What kernels need to know of the GPU and the stream that the calling thread is using.
#pragma once

#include <driver_types.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace stepscope::engine::cuda {

struct Gpu {
  int index = 0;
  int capability = 0;  // 86 for 8.6.
  int multiprocessors = 0;
};

// The GPU of the operator that is running. It is also CUDA's current device.
const Gpu& current_gpu();
cudaStream_t current_stream();

// Temporary memory from the engine's allocator, aligned to 256 bytes. Work that was queued on the
// current stream while it lived may go on using it.
std::shared_ptr<std::byte> scratch(std::int64_t bytes);

// A kernel cannot throw, and asking it would stall the host. So it leaves a bad index here, and the
// next wait for the GPU throws std::out_of_range.
struct IndexFault {
  std::int64_t index;
  std::int64_t size;
  int dim;
  int raised;
};

// The current GPU's, in host memory that its kernels can write.
IndexFault* index_fault();

}  // namespace stepscope::engine::cuda
