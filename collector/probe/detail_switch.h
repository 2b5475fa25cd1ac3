#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "collector/probe/spool/control.h"
#include "collector/probe/spool/records.h"

namespace stepscope::probe {

// The end of the latest window of detail, or the largest number while one is open.
extern std::atomic<std::uint64_t> window_end_ticks;

// Whether a span that ends now is written. Between two windows, few are.
inline bool is_kept(stepscope_site site, std::uint64_t start_ticks) {
  return start_ticks < window_end_ticks.load(std::memory_order_relaxed) ||
         (site & spool::summary_bit) != 0;
}

// Turns detail on and off for all threads. The process's lock guards it.
class DetailSwitch {
 public:
  using Watcher = void (*)(int wants_detail);

  void watch(Watcher watcher);
  void set(bool wants_operators, bool keeps_spans, std::uint64_t ticks);

 private:
  std::array<Watcher, 8> watchers_{};
  std::size_t watcher_count_ = 0;
  bool wants_operators_ = false;
};

}  // namespace stepscope::probe
