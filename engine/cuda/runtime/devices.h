// The plug-in's own view of the GPUs. Kernels see only context.h.
#pragma once

#include "engine/gpu/runtime.h"

namespace stepscope::engine::cuda {

void start_devices(int count, const gpu::EngineServices& services);

// Makes it CUDA's current device on this thread. The first call for a GPU creates its context.
void select_device(int device);
// Likewise, and this thread's kernels go to the queue.
void select_queue(gpu::Queue queue);

// Call it after each wait. It throws what a kernel of this GPU has left in its IndexFault.
void throw_any_index_fault(int device);

}  // namespace stepscope::engine::cuda
