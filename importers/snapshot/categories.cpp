#include "importers/snapshot/categories.h"

#include <algorithm>

namespace stepscope::importers::snapshot {
namespace {

using trace::Category;

// A run of allocations by the forward pass, the backward pass or the optimizer.
struct Pass {
  Moment start = 0;
  Setting setting = Setting::other;
  bool failed = false;
};

class Inference {
 public:
  explicit Inference(const DeviceState& device) : history_{device.history} {
    Moment now = 0;
    for (const Entry& entry : history_) {
      const Setting setting = entry.stack.setting;
      const bool is_pass = setting == Setting::forward || setting == Setting::backward ||
                           setting == Setting::optimizer;
      if (entry.action == Action::allocate && is_pass && setting != passes_.back().setting)
        passes_.push_back({now, setting});
      passes_.back().failed |= entry.action == Action::out_of_memory;
      ++now;
    }
    passes_.back().failed |= !device.is_history_whole;
  }

  Category category_of(const Lifetime& life) const {
    const Setting end =
        life.dropped == never ? Setting::other : history_[life.dropped].stack.setting;
    switch (life.stack.setting) {
      case Setting::weights: return Category::parameter;
      case Setting::loader: return Category::input;
      case Setting::forward: return Category::activation;
      case Setting::gradient_buckets: return Category::gradient;
      case Setting::workspace: return Category::unknown;
      case Setting::backward:
        return end == Setting::backward ? Category::autograd_detail
                                        : if_pass_ended(life, Category::gradient);
      case Setting::optimizer:
        return life.dropped != never && &pass_at(life.dropped) == &pass_at(life.made) &&
                       end != Setting::other
                   ? Category::temporary
                   : if_pass_ended(life, Category::optimizer_state);
      case Setting::transfer: return life.dropped == never ? Category::unknown : Category::input;
      default: break;
    }
    if (end == Setting::zero_grad) return Category::gradient;
    // An optimizer that does not work in place replaces its state.
    if (end == Setting::optimizer && life.made == before_history) return Category::optimizer_state;
    // What backward frees was saved for it.
    return end == Setting::backward ? Category::activation : Category::unknown;
  }

 private:
  const Pass& pass_at(Moment moment) const {
    return *std::prev(std::ranges::upper_bound(passes_, moment, {}, &Pass::start));
  }

  // A pass that stopped halfway leaves its scratch space among its results.
  Category if_pass_ended(const Lifetime& life, Category category) const {
    return life.made != after_history && pass_at(life.made).failed ? Category::unknown : category;
  }

  const std::deque<Entry>& history_;
  std::vector<Pass> passes_{{.start = before_history}};
};

}  // namespace

void recognize_backward(DeviceState& device) {
  Setting latest = Setting::no_frames;  // Of an allocation.
  bool has_run_model = false;
  for (Entry& entry : device.history) {
    Setting& setting = entry.stack.setting;
    const bool is_request =
        entry.action == Action::allocate || entry.action == Action::out_of_memory;
    if (setting == Setting::no_frames && (is_request ? has_run_model : latest == Setting::backward))
      setting = Setting::backward;
    if (!is_request) continue;
    latest = setting;
    has_run_model |= setting == Setting::forward || setting == Setting::backward;
  }
}

void infer_categories(const DeviceState& device, std::span<Lifetime> lifetimes) {
  const Inference inference{device};
  for (Lifetime& life : lifetimes) {
    if (life.category == Category::unknown) life.category = inference.category_of(life);
  }
}

}  // namespace stepscope::importers::snapshot
