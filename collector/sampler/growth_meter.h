#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <unordered_map>
#include <vector>

#include "collector/sampler/sample.h"

namespace stepscope::sampler {

// Estimates on which stacks a process's memory grows for good.
//
// A step may be shorter than the time between two samples, so what the memory did in that time says
// nothing about the line that was seen. Instead its size is read with the stack and again a moment
// later, and that rate stands for the sample's whole time. Most of such growth is given back within
// the step, by another line. So the sample is held for two steps, and keeps only the part of its
// growth that the size has not fallen below since. As the lowest point of a step is easily missed,
// some of a passing growth is kept too. So what is kept counts only as far as the growth on its
// stack usually lasts.
class GrowthMeter {
 public:
  struct Moment {
    std::int64_t before_bytes = 0;
    std::int64_t after_bytes = 0;
    double length_ns = 0;  // Times the number of threads that were running.
    std::int64_t number = 0;
  };

  // Each reading of the size.
  void see(std::int64_t now_ns, std::int64_t bytes);

  // Whether the least that the process needs has risen of late. If not, nothing need be measured.
  bool is_growing(std::int64_t now_ns) const { return now_ns < growing_until_ns_; }
  // Whether the size should be read more often than stacks are, lest a fall be missed.
  bool needs_close_watch(std::int64_t now_ns) const {
    return now_ns < watched_until_ns_ && now_ns < falling_until_ns_;
  }

  // Begins to follow growth that was seen at the start of a sample. Returns its number, never 0.
  std::int64_t follow(Moment moment, std::int64_t until_ns);
  // Takes over the sample, once that has its weight.
  void hold(std::int64_t number, Sample sample);
  // Gives back those whose growth is settled by then.
  void release(std::int64_t now_ns, std::vector<Sample>& samples);

 private:
  static constexpr auto unknown = std::numeric_limits<std::int64_t>::max();

  struct Followed {
    Moment moment;
    std::int64_t until_ns = 0;
    std::int64_t grown_bytes = 0;
    Sample sample;  // Without a stack until it is held.
  };

  struct Totals {
    double grown_bytes = 0;
    double kept_bytes = 0;
  };

  std::deque<Followed> followed_;
  std::unordered_map<std::size_t, Totals> by_stack_;  // By its hash.
  std::int64_t numbers_ = 0;
  std::int64_t last_bytes_ = 0;
  std::int64_t least_bytes_ = unknown;  // In the current stretch.
  std::int64_t highest_least_bytes_ = 0;
  std::int64_t stretch_end_ns_ = 0;
  std::int64_t growing_until_ns_ = 0;
  std::int64_t falling_until_ns_ = 0;
  std::int64_t watched_until_ns_ = 0;
};

}  // namespace stepscope::sampler
