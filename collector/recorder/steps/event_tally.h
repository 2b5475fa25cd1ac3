#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

namespace stepscope::recorder {

// Counts about how many events each step has. Events come before the reports of their steps, and
// the threads' in no common order, so it keeps the time of one in every few.
class EventTally {
 public:
  void add(std::int64_t time_ns) {
    if (++count_ % stride != 0) return;
    // For a process that never steps.
    if (times_ns_.size() == most_kept) {
      times_ns_.pop();
      earlier_ += stride;
    }
    times_ns_.push(time_ns);
  }

  // Those up to then that no earlier call has counted.
  std::int64_t take_until(std::int64_t time_ns) {
    std::int64_t count = earlier_;
    earlier_ = 0;
    for (; !times_ns_.empty() && times_ns_.top() <= time_ns; times_ns_.pop()) count += stride;
    return count;
  }

 private:
  static constexpr std::int64_t stride = 16;
  static constexpr std::size_t most_kept = 1 << 16;

  std::priority_queue<std::int64_t, std::vector<std::int64_t>, std::greater<>> times_ns_;
  std::int64_t count_ = 0;
  std::int64_t earlier_ = 0;
};

}  // namespace stepscope::recorder
