// What the double of a CUDA library needs from the rig.
#pragma once

#include <driver_types.h>
#include <vector_types.h>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace stepscope::rig {

// Host code that stands in for a library's kernel. It runs later, so it must own what it reads from
// the host, and it runs once for each launch of a graph that captured it.
struct Work {
  std::string name;
  // Device memory is usable inside. An exception or a bad address becomes a sticky error.
  std::function<void()> run;
  // For work that waits for a peer: polled until true before `run`, also with device memory usable.
  // Other threads may call CUDA between two polls.
  std::function<bool()> ready;
  dim3 blocks;
  dim3 threads;
};

// Queues the work, or captures it, with the checks of a launch. It is seen as cudaLaunchKernel.
cudaError_t enqueue(cudaStream_t stream, Work work);

// Runs what the stream holds, as a GPU would have done by itself. No API call is seen.
void make_progress(cudaStream_t stream);

bool is_capturing(cudaStream_t stream);

// Whether one live allocation of the current device holds all of the range.
bool is_device_memory(const void* first, std::size_t bytes);

// Prints why a call is refused or a kernel failed, which a status alone does not say.
void complain(std::string_view reason);

}  // namespace stepscope::rig
