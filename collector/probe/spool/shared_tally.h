// What the blocks come to that an allocator counts and does not list. See <stepscope/tally.h>.
#pragma once

#include <stepscope/probe.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace stepscope::spool {

constexpr std::size_t most_tallies = 32;
// Beside filling a larger block, listing it costs nothing, and a report can then name it.
constexpr std::int64_t most_counted_bytes = std::int64_t{64} << 20;

// Bytes, by category.
using Counts = std::array<std::int64_t, STEPSCOPE_CATEGORY_UNKNOWN + 1>;

// It lies in the spool's header, so that a killed job leaves its last counts there.
struct alignas(64) SharedTally {
  Counts now;
  Counts at_peak;                    // Since they were last written as a record.
  std::uint64_t peak_ticks;          // 0 if they have not risen since.
  std::atomic<std::uint32_t> polls;  // Recorders count theirs here.
  std::int16_t device;
  std::uint16_t is_in_use;
};

}  // namespace stepscope::spool
