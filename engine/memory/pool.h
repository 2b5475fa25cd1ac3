// Where an allocator gets memory from.
#pragma once

#include <stepscope/memory.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/gpu/queue.h"

namespace stepscope::engine {

// On the host: whether a GPU can copy the memory while the host goes on.
enum class Paging : std::uint8_t { ordinary, pinned };

// One live allocation. Its owner keeps it in place, and only the allocator writes to it.
struct Block {
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
  std::atomic<MemoryRole> role = MemoryRole::unknown;
  Paging paging = Paging::ordinary;
  bool is_counted = false;  // The probe knows only its size, as part of a tally.
  Block* previous = nullptr;
  Block* next = nullptr;
  // The stream that it was allocated on, and the others that were given work with it.
  gpu::Queue home;
  std::vector<gpu::Queue> other_users;
};

// Keeps what is freed, so that a training loop stops asking the system after its first step. Its
// allocator holds a lock around every call.
class Pool {
 public:
  virtual ~Pool() = default;

  // Finds the block's bytes, and sets its data and home. False if the system has no room.
  virtual bool take(Block& block) = 0;
  virtual void give_back(Block& block) noexcept = 0;
  virtual void release_cache() = 0;
  virtual std::int64_t reserved_bytes() const = 0;
};

}  // namespace stepscope::engine
