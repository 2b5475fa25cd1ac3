#pragma once

#include <cstdint>
#include <unordered_map>

#include "collector/probe/spool/records.h"

namespace stepscope::probe {

// Says which step each report belongs to. Each source keeps its own count and the job's step is
// their maximum, so two optimizers and a mark count one step.
class StepTracker {
 public:
  struct Report {
    std::uint32_t source = 0;
    std::int64_t number = 0;
    bool is_first = false;  // No source has reported this number before.
  };

  Report mark() { return count(marks_); }
  Report optimizer_step(std::uint64_t instance);
  // Batches stay out of the maximum: they are steps only if nothing else ever counts.
  Report batch_done();

 private:
  struct Source {
    std::uint32_t id = 0;
    std::int64_t count = 0;
  };

  Report count(Source& source);

  Source marks_{.id = spool::mark_source};
  std::unordered_map<std::uint64_t, Source> optimizers_;
  std::int64_t steps_ = 0;
  std::int64_t batches_ = 0;
};

}  // namespace stepscope::probe
