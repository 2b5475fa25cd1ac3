#include "importers/snapshot/lifetimes.h"

#include <algorithm>
#include <unordered_map>

namespace stepscope::importers::snapshot {
namespace {

class Tracker {
 public:
  explicit Tracker(const DeviceState& device)
      : device_{device},
        // skip_actions can leave either half of a free out of the history.
        has_completions_{std::ranges::find(device.history, Action::complete_free, &Entry::action) !=
                         device.history.end()} {}

  std::vector<Lifetime> run(bool are_segments_whole) && {
    Moment now = 0;
    for (const Entry& entry : device_.history) {
      if (entry.action == Action::allocate) allocate(entry, now);
      if (entry.action == Action::request_free || entry.action == Action::complete_free)
        free(entry, now);
      ++now;
    }
    compare_with_segments(are_segments_whole);
    std::ranges::stable_sort(lifetimes_, {}, &Lifetime::made);
    return std::move(lifetimes_);
  }

 private:
  std::size_t add(const Entry& block, Moment made, const Stack& stack) {
    lifetimes_.push_back(
        {.block = &block, .made = made, .stack = stack, .category = block.category});
    return lifetimes_.size() - 1;
  }

  void allocate(const Entry& entry, Moment now) {
    const auto [slot, is_new] = latest_.try_emplace(entry.address);
    // Its free was lost, if it had none.
    if (!is_new) lifetimes_[slot->second].freed = std::min(lifetimes_[slot->second].freed, now);
    slot->second = add(entry, now, entry.stack);
  }

  void free(const Entry& entry, Moment now) {
    const auto [slot, is_new] = latest_.try_emplace(entry.address);
    if (is_new) slot->second = add(entry, before_history, {});
    Lifetime& life = lifetimes_[slot->second];
    life.dropped = std::min(life.dropped, now);
    if (entry.action == Action::complete_free || !has_completions_)
      life.freed = std::min(life.freed, now);
  }

  // Of a block that is live at the end, and that the history never mentions.
  Moment origin_of(const Entry& block) const {
    const bool is_old = device_.is_history_whole || device_.history.empty() ||
                        block.stack.setting == Setting::no_frames ||
                        block.stack.setting == Setting::weights;
    return is_old ? before_history : after_history;
  }

  void compare_with_segments(bool are_whole) {
    std::vector<bool> is_confirmed(lifetimes_.size());
    for (const Entry& block : device_.live_blocks) {
      const auto slot = latest_.find(block.address);
      if (slot == latest_.end()) {
        add(block, origin_of(block), block.stack);
      } else if (Lifetime& life = lifetimes_[slot->second]; life.freed != never) {
        add(block, after_history, block.stack);
      } else {
        is_confirmed[slot->second] = true;
        // With context="state", only the segments have frames.
        if (life.stack.setting == Setting::no_frames) life.stack = block.stack;
      }
    }
    for (std::size_t at = 0; are_whole && at < is_confirmed.size(); ++at) {
      if (!is_confirmed[at]) lifetimes_[at].freed = std::min(lifetimes_[at].freed, after_history);
    }
  }

  const DeviceState& device_;
  bool has_completions_;
  std::vector<Lifetime> lifetimes_;
  std::unordered_map<std::int64_t, std::size_t> latest_;  // By address.
};

}  // namespace

std::vector<Lifetime> find_lifetimes(const DeviceState& device, bool are_segments_whole) {
  return Tracker{device}.run(are_segments_whole);
}

}  // namespace stepscope::importers::snapshot
