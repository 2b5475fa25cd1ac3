#pragma once

#include <array>
#include <cstdint>

#include "collector/probe/step_tracker.h"

namespace stepscope::probe {

// Tells which step is running. A step ends at the last report of its number, and nothing marks a
// report as the last, so this goes by how many the latest steps had.
class StepForecast {
 public:
  // Equal, unless it cannot tell whether the latest step is over.
  struct Steps {
    std::int64_t earliest = 0;
    std::int64_t latest = 0;
  };

  enum class Effect {
    none,
    ends_or_extends_step,
    restarts,  // The batches were the steps until now, and all time so far is this one's.
  };

  Effect see(const StepTracker::Report& report);
  Steps running() const;

 private:
  bool is_counted_ = false;
  std::int64_t number_ = -1;
  int reports_ = 1;
  std::array<int, 8> earlier_reports_{};  // 0 for none.
};

}  // namespace stepscope::probe
