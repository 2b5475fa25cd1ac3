#include <stepscope/memory.hpp>

#include "engine/backend/registry.h"

namespace stepscope {

using engine::allocator_for;

std::int64_t memory_allocated(Device device) { return allocator_for(device).allocated_bytes(); }

std::int64_t memory_allocated(MemoryRole role, Device device) {
  return allocator_for(device).allocated_bytes(role);
}

std::int64_t memory_reserved(Device device) { return allocator_for(device).reserved_bytes(); }

void empty_cache(Device device) { allocator_for(device).empty_cache(); }

}  // namespace stepscope
