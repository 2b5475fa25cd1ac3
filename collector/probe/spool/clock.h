// The clock that stamps records, and the pairs that turn its ticks into time.
#pragma once

#include <cstdint>
#include <ctime>
#include <limits>

namespace stepscope::spool {

enum class TickSource : std::uint32_t { monotonic_ns, cycle_counter };

inline std::int64_t read_clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

inline std::uint64_t read_ticks([[maybe_unused]] TickSource source) {
#ifdef __x86_64__
  if (source == TickSource::cycle_counter) [[likely]]
    return __builtin_ia32_rdtsc();
#endif
  return read_clock_ns(CLOCK_MONOTONIC);
}

// One moment, in ticks and on the system's clocks.
struct ClockPair {
  std::uint64_t ticks = 0;
  std::int64_t monotonic_ns = 0;
  std::int64_t unix_ns = 0;
};

// Keeps the tightest of a few tries, since the thread can be interrupted between two readings.
inline ClockPair read_clock_pair(TickSource source) {
  ClockPair best;
  auto best_gap = std::numeric_limits<std::uint64_t>::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::uint64_t before = read_ticks(source);
    const std::int64_t monotonic_ns = read_clock_ns(CLOCK_MONOTONIC);
    const std::int64_t unix_ns = read_clock_ns(CLOCK_REALTIME);
    const std::uint64_t gap = read_ticks(source) - before;
    if (gap < best_gap) {
      best_gap = gap;
      best = {.ticks = before + gap / 3, .monotonic_ns = monotonic_ns, .unix_ns = unix_ns};
    }
  }
  return best;
}

}  // namespace stepscope::spool
