#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace stepscope::bridge {

// For what is held a few nanoseconds, thousands of times a step. It takes one atomic operation and
// no call, where std::mutex takes two of each.
class SpinLock {
 public:
  void lock() {
    if (is_held_.exchange(true, std::memory_order_acquire)) wait();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  static constexpr int most_spins = 2000;

  // A holder that takes longer has lost its core, or is listing blocks. Only sleep lets one of a
  // lower priority go on.
  [[gnu::noinline]] void wait() {
    for (int spins = 0;; spins += spins < most_spins ? 1 : 0) {
      if (!is_held_.load(std::memory_order_relaxed) &&
          !is_held_.exchange(true, std::memory_order_acquire))
        return;
      if (spins == most_spins) std::this_thread::sleep_for(std::chrono::microseconds{1});
    }
  }

  std::atomic<bool> is_held_{false};
};

}  // namespace stepscope::bridge
