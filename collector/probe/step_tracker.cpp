#include "collector/probe/step_tracker.h"

#include <algorithm>

namespace stepscope::probe {

StepTracker::Report StepTracker::optimizer_step(std::uint64_t instance) {
  const auto next_id = static_cast<std::uint32_t>(spool::mark_source + 1 + optimizers_.size());
  return count(optimizers_.try_emplace(instance, Source{.id = next_id}).first->second);
}

StepTracker::Report StepTracker::batch_done() {
  return {.source = spool::loader_source, .number = batches_++, .is_first = true};
}

StepTracker::Report StepTracker::count(Source& source) {
  // A source that joins late reports the step that another has just counted.
  source.count = source.count == 0 ? std::max<std::int64_t>(steps_, 1) : source.count + 1;
  const bool is_first = source.count > steps_;
  steps_ = std::max(steps_, source.count);
  return {.source = source.id, .number = source.count - 1, .is_first = is_first};
}

}  // namespace stepscope::probe
