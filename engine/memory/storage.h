#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "engine/memory/allocator.h"

namespace stepscope::engine {

struct RoleChoice {
  MemoryRole role = MemoryRole::temporary;
  bool declared = false;  // By the user, rather than worked out by the engine.
};

// The memory that a tensor shares with its views.
class Storage {
 public:
  Storage(Allocator& allocator, std::int64_t bytes, RoleChoice choice = {},
          Paging paging = Paging::ordinary)
      : allocator_{allocator}, declared_{choice.declared} {
    allocator_.allocate(block_, bytes, choice.role, paging);
  }
  ~Storage() {
    if (pinned_) unpin();
    allocator_.free(block_);
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  std::byte* data() const { return block_.data; }
  std::int64_t bytes() const { return block_.bytes; }
  Device device() const { return allocator_.device(); }

  // Counts changes in place, so that autograd can tell whether what it saved still holds.
  std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }
  void note_change() { version_.fetch_add(1, std::memory_order_relaxed); }

  MemoryRole role() const { return block_.role; }
  bool has_declared_role() const { return declared_; }
  void declare_role(MemoryRole role) {
    declared_ = true;
    allocator_.change_role(block_, role);
  }
  // Moves from one role to another, unless the role is a different one or was declared.
  void infer_role(MemoryRole from, MemoryRole to) {
    if (role() == from && !declared_) allocator_.change_role(block_, to);
  }

  // Keeps host memory in RAM for as long as it lives. False if the system refuses.
  bool pin();
  bool is_pinned() const { return pinned_ || is_pinned_for_gpu(); }
  bool is_pinned_for_gpu() const { return block_.paging == Paging::pinned; }

  // Call it for each stream that is given work with this memory. See Allocator::note_use.
  void note_use(gpu::Queue queue) {
    if (queue != block_.home) allocator_.note_use(block_, queue);
  }
  bool is_used_by_other_streams() const { return allocator_.is_used_by_other_streams(block_); }

 private:
  void unpin() const;

  Allocator& allocator_;
  Block block_;
  std::atomic<bool> declared_;
  std::atomic<bool> pinned_ = false;
  std::atomic<std::uint64_t> version_ = 0;
};

}  // namespace stepscope::engine
