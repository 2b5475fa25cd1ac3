// Small allocations and frees that have not been entered in the tables yet.
//
// Between two of a job's allocations, Python and a kernel empty the nearest caches, so what an
// allocation costs is the cache lines that it touches. Between windows of detail it therefore only
// adds to this list, which is worked off in one go: when it is full, before any other use of the
// tables, and so at each step. Nothing is lost by that, except to a job that is killed.
#pragma once

#include <stepscope/probe.h>

#include <array>
#include <cstdint>

#include "blocks.h"

namespace stepscope::bridge {

class Backlog {
 public:
  struct Change {
    const void* pointer = nullptr;
    std::int32_t bytes = 0;  // Negative for a free.
    std::int16_t device = 0;
    std::uint8_t category = 0;
  };

  // `polls` is a tally's, or null to take no more changes.
  void open(const std::uint32_t* polls) { polls_ = polls; }
  bool is_open() const { return polls_ != nullptr; }

  // Whether the recorder has polled since this thread last asked. It then waits for a sign of life.
  bool is_new_poll() const {
    [[gnu::tls_model("initial-exec")]] static thread_local std::uint32_t seen = 0;
    const std::uint32_t polls = __atomic_load_n(polls_, __ATOMIC_RELAXED);
    if (polls == seen) return false;
    seen = polls;
    return true;
  }

  // The limit on bytes bounds what the last state of a killed job can lack.
  bool has_room_for(std::int64_t bytes) const {
    return is_open() && size_ < changes_.size() && bytes_ + bytes < least_large_bytes;
  }

  void add_allocation(Address address, std::int64_t bytes, stepscope_category category) {
    bytes_ += static_cast<std::int32_t>(bytes);
    changes_[size_++] = {address.pointer, static_cast<std::int32_t>(bytes),
                         static_cast<std::int16_t>(address.device),
                         static_cast<std::uint8_t>(category)};
  }

  void add_free(Address address) {
    changes_[size_++] = {address.pointer, -1, static_cast<std::int16_t>(address.device)};
  }

  const Change* begin() const { return changes_.data(); }
  const Change* end() const { return begin() + size_; }
  void clear() { size_ = bytes_ = 0; }

 private:
  const std::uint32_t* polls_ = nullptr;
  std::uint32_t size_ = 0;
  std::int32_t bytes_ = 0;
  std::array<Change, 250> changes_{};
};

}  // namespace stepscope::bridge
