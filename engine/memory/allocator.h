#pragma once

#include <stepscope/tally.h>
#include <stepscope/device.hpp>
#include <stepscope/memory.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/memory/pool.h"

namespace stepscope::engine {

// Hands out one device's memory, counts it by role and tells the probe.
// The probe keeps a pointer to it, so it must never be destroyed.
// That of the meta device has no pool: it gives every block a role and no memory, and tells nobody.
class Allocator {
 public:
  Allocator(Device device, std::unique_ptr<Pool> pool);

  Device device() const { return device_; }

  // Throws std::runtime_error if the device is out of memory even with the cache emptied. Pinned
  // memory is the host's, once a GPU is in use.
  void allocate(Block& block, std::int64_t bytes, MemoryRole role, Paging paging);
  void change_role(Block& block, MemoryRole role);
  // Once the block is freed, its memory rests until this stream has done all that it has by then.
  void note_use(Block& block, gpu::Queue queue);
  // Whether a stream other than this thread's may still have work with it. For its only owner.
  bool is_used_by_other_streams(const Block& block) const;
  void free(Block& block) noexcept;
  void empty_cache();

  std::int64_t allocated_bytes(std::optional<MemoryRole> role = {}) const;
  std::int64_t reserved_bytes() const;

 private:
  Pool& pool_for(Paging paging);
  void release_caches();
  void update_reserved();
  [[noreturn]] void throw_out_of_memory(std::int64_t requested_bytes);
  void take_census() const;
  void list_counted_blocks();
  std::int64_t& bytes_with(MemoryRole role) { return by_role_[static_cast<std::size_t>(role)]; }

  Device device_;
  mutable std::mutex mutex_;
  std::unique_ptr<Pool> pool_;
  std::unique_ptr<Pool> pinned_pool_;
  Block* live_ = nullptr;
  std::array<std::int64_t, static_cast<std::size_t>(MemoryRole::unknown) + 1> by_role_{};
  std::int64_t allocated_ = 0;
  std::int64_t reserved_ = 0;
  stepscope_tally* tally_ = nullptr;
  std::int64_t counted_blocks_ = 0;
};

}  // namespace stepscope::engine
