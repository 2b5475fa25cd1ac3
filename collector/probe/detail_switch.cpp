#include "collector/probe/detail_switch.h"

#include <limits>
#include <span>
#include <utility>

int stepscope_detail_flag = 0;

namespace stepscope::probe {
namespace {

constexpr auto open_ended = std::numeric_limits<std::uint64_t>::max();

}  // namespace

std::atomic<std::uint64_t> window_end_ticks{0};

void DetailSwitch::watch(Watcher watcher) {
  // One too many is never told, and so stays on.
  if (watcher == nullptr || watcher_count_ == watchers_.size()) return;
  watchers_[watcher_count_++] = watcher;
  watcher(wants_operators_ ? 1 : 0);
}

void DetailSwitch::set(bool wants_operators, bool keeps_spans, std::uint64_t ticks) {
  if (keeps_spans != (window_end_ticks == open_ended))
    window_end_ticks = keeps_spans ? open_ended : ticks;
  const int flag = wants_operators ? 1 : 0;
  if (stepscope_wants_detail() != flag)
    __atomic_store_n(&stepscope_detail_flag, flag, __ATOMIC_SEQ_CST);
  if (std::exchange(wants_operators_, wants_operators) == wants_operators) return;
  for (const Watcher watcher : std::span{watchers_}.first(watcher_count_)) watcher(flag);
}

}  // namespace stepscope::probe
