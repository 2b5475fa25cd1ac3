// Checkpoints of live memory, which let a recorder start in the middle of a job or after a loss.
#pragma once

#include <atomic>
#include <span>

#include "collector/probe/spool/records.h"

namespace stepscope::probe {

extern std::atomic<bool> census_is_due;

// Asks every allocator for its live blocks, if the spool has room. Allocators take their locks to
// answer, so call this only where the thread cannot be holding one.
void take_census();

inline void take_census_if_due() {
  if (census_is_due.load(std::memory_order_relaxed)) [[unlikely]]
    take_census();
}

// For the tallies, whose records are lost and repaired with all others of memory. It gives the
// record its order, and the present time unless it has one.
void report_of_tally(spool::MemoryRecord record, std::span<const std::byte> tail = {});

// A new spool lacks none.
void forget_lost_memory_events();

// Inherited memory is the parent's, and another of its threads may have held an allocator's lock.
void forget_census_after_fork();

}  // namespace stepscope::probe
