// Follows PyTorch's CUDA caching allocator through the events that its snapshots are made of.
#include <c10/cuda/CUDACachingAllocator.h>

#include <exception>

#include "blocks.h"
#include "cuda_workspaces.h"

namespace stepscope::bridge {
namespace {

namespace caching = c10::cuda::CUDACachingAllocator;

// The allocator calls this under its lock, on the thread that made the request.
void see_cuda_event(const caching::TraceEntry& event) {
  using Event = caching::TraceEntry;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const Address address{event.device_, reinterpret_cast<const void*>(event.addr_)};
  const auto bytes = static_cast<std::int64_t>(event.size_);
  switch (event.action_) {
    // The size is the one requested. A block that another stream still uses counts as reserved.
    case Event::ALLOC:
      if (address.pointer == nullptr) break;
      (is_allocating_workspace(event.stream_, bytes) ? note_scratch : note_allocation)(address,
                                                                                       bytes);
      break;
    case Event::FREE_REQUESTED: note_free(address, bytes >= least_large_bytes); break;
    case Event::SEGMENT_ALLOC:
    case Event::SEGMENT_MAP: note_reserved_change(address.device, bytes); break;
    case Event::SEGMENT_FREE:
    case Event::SEGMENT_UNMAP: note_reserved_change(address.device, -bytes); break;
    case Event::OOM: note_out_of_memory(address.device, bytes); break;
    default: break;
  }
}

}  // namespace

// Call it just after CUDA has started: the allocator has no devices to attach to before. Returns
// false for one that reports no events, as cudaMallocAsync and pluggable ones do not.
extern "C" STEPSCOPE_API bool stepscope_bridge_watch_cuda_memory() {
  find_workspace_functions();
  try {
    caching::attachAllocatorTraceTracker(see_cuda_event);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace stepscope::bridge
