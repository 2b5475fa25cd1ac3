// The runtime's calls that give and take memory.
#include <cuda_runtime_api.h>

#include "tests/rig/machine/memory.h"
#include "tests/rig/machine/settings.h"
#include "tests/rig/machine/streams.h"
#include "tests/rig/rig.h"

using namespace stepscope::rig;
using Kind = Allocation::Kind;

namespace {

cudaError_t allocating(const char* name, Kind kind, void** memory, std::size_t bytes) {
  return api(name, [&] {
    refuse_during_capture();
    *memory = allocate(kind, this_thread().device, bytes);
  });
}

// Each of these calls waits for the device first.
cudaError_t releasing(const char* name, Kind kind, void* memory) {
  return api(name, [&] {
    if (!memory) return;
    refuse_during_capture();
    if (const Allocation* allocation = find_allocation(memory)) finish_device(allocation->device);
    release(kind, memory);
  });
}

}  // namespace

bool stepscope::rig::is_device_memory(const void* first, std::size_t bytes) {
  bool is_held = false;
  locked([&] {
    const Allocation* found = find_allocation(first);
    is_held = found && found->kind == Kind::device && found->device == this_thread().device &&
              found->holds(first, bytes);
  });
  return is_held;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return allocating(__func__, Kind::device, memory, bytes);
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return allocating(__func__, Kind::pinned, memory, bytes);
}

// With unified addressing, all pinned memory is mapped and portable whatever the flags say.
cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
  return allocating(__func__, Kind::pinned, memory, bytes);
}

cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned) {
  return api(__func__, [&] {
    require(memory && bytes > 0, cudaErrorInvalidValue, "the range is empty");
    refuse_during_capture();
    register_host_memory(this_thread().device, memory, bytes);
  });
}

cudaError_t cudaFree(void* memory) { return releasing(__func__, Kind::device, memory); }

cudaError_t cudaFreeHost(void* memory) { return releasing(__func__, Kind::pinned, memory); }

cudaError_t cudaHostUnregister(void* memory) {
  return releasing(__func__, Kind::registered, memory);
}

cudaError_t cudaHostGetDevicePointer(void** on_device, void* on_host, unsigned flags) {
  return api(__func__, [&] {
    const Allocation* found = find_allocation(on_host);
    require(found && found->kind != Kind::device && flags == 0, cudaErrorInvalidValue,
            "the memory is not pinned, or there are flags");
    *on_device = on_host;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return api(__func__, [&] {
    auto* pointer = const_cast<void*>(address);
    const Allocation* found = find_allocation(address);
    if (!found)
      *attributes = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, pointer};
    else if (found->kind == Kind::device)
      *attributes = {cudaMemoryTypeDevice, found->device, pointer, nullptr};
    else
      *attributes = {cudaMemoryTypeHost, found->device, pointer, pointer};
  });
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return api(__func__, [&] {
    *total_bytes = settings().memory_bytes;
    *free_bytes = *total_bytes - bytes_allocated_on(this_thread().device);
  });
}
