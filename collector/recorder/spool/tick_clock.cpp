#include "collector/recorder/spool/tick_clock.h"

#include <algorithm>

namespace stepscope::recorder {
namespace {

constexpr std::int64_t longest_segment_ns = 60'000'000'000;
constexpr double strongest_steering = 0.01;

}  // namespace

void TickClock::advance(const spool::ClockPair& now) {
  const std::int64_t elapsed_ns = now.monotonic_ns - start_.monotonic_ns;
  if (now.ticks <= std::max(start_.ticks, latest_ticks_) || elapsed_ns <= 0) return;
  const double rate =
      static_cast<double>(elapsed_ns) / static_cast<double>(now.ticks - start_.ticks);
  if (segments_.empty()) segments_.push_back({.ticks = start_.ticks, .ns = 0, .ns_per_tick = rate});
  latest_ticks_ = now.ticks;
  now_ns_ = segments_.back().at(now.ticks);
  if (elapsed_ns < next_segment_ns_) return;

  const std::int64_t length_ns = std::min(elapsed_ns, longest_segment_ns);
  const double lag = static_cast<double>(elapsed_ns - now_ns_) / static_cast<double>(length_ns);
  const double steering = std::clamp(lag, -strongest_steering, strongest_steering);
  segments_.push_back({.ticks = now.ticks, .ns = now_ns_, .ns_per_tick = rate * (1 + steering)});
  next_segment_ns_ = elapsed_ns + length_ns;
}

const TickClock::Segment& TickClock::segment_of(std::uint64_t ticks) const {
  return *std::prev(std::ranges::upper_bound(segments_, ticks, {}, &Segment::ticks));
}

}  // namespace stepscope::recorder
