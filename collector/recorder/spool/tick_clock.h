#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/probe/spool/clock.h"

namespace stepscope::recorder {

// Turns a spool's ticks into nanoseconds from a starting pair. A tick always gives the same time,
// whenever it is asked for, so spans that nest in ticks nest in time. Drift from the system's clock
// is steered out by changing the rate of later ticks only.
class TickClock {
 public:
  explicit TickClock(const spool::ClockPair& start) : start_{start} {}

  // Makes the ticks up to `now` convertible. The first pair fixes the first rate, so it should be
  // a millisecond or more after the start.
  void advance(const spool::ClockPair& now);

  // Whether the ticks come from before the start, which is no error: they are just not ours.
  bool is_early(std::uint64_t ticks) const { return ticks < start_.ticks; }
  // Nothing for ticks from before the start or from the future.
  std::optional<std::int64_t> to_ns(std::uint64_t ticks) const {
    if (segments_.empty() || is_early(ticks) || ticks > latest_ticks_ + skew_ticks)
      return std::nullopt;
    return (ticks >= segments_.back().ticks ? segments_.back() : segment_of(ticks)).at(ticks);
  }
  std::int64_t now_ns() const { return now_ns_; }
  std::uint64_t now_ticks() const { return latest_ticks_; }

 private:
  struct Segment {
    std::uint64_t ticks;
    std::int64_t ns;
    double ns_per_tick;

    std::int64_t at(std::uint64_t later_ticks) const {
      return ns + static_cast<std::int64_t>(static_cast<double>(later_ticks - ticks) * ns_per_tick);
    }
  };

  // Another core's counter may be a little ahead of ours.
  static constexpr std::uint64_t skew_ticks = 1'000'000;

  const Segment& segment_of(std::uint64_t ticks) const;

  spool::ClockPair start_;
  std::vector<Segment> segments_;
  std::uint64_t latest_ticks_ = 0;
  std::int64_t now_ns_ = 0;
  std::int64_t next_segment_ns_ = 0;
};

}  // namespace stepscope::recorder
