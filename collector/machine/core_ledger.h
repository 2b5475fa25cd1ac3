// Tells what the cores that a process may use were spent on.
//
// The kernel says how long each core was idle. The rest went to the job's processes, to the
// recorder or to others, and the first two are known. A process counts as spread evenly over the
// cores that it is allowed.
#pragma once

#include <span>

#include "collector/machine/readings.h"

namespace stepscope::machine {

// By core, how long it has been idle. Nothing for one that is offline.
using IdleTimes = std::vector<std::optional<std::int64_t>>;
IdleTimes read_idle_times(SystemFiles& files);

class CoreLedger {
 public:
  struct Use {
    const Cores* cores = nullptr;
    std::int64_t cpu_ns = 0;
  };
  // The time between two readings.
  struct Stretch {
    std::int64_t duration_ns = 0;
    const IdleTimes& idle_before;
    const IdleTimes& idle_after;
    std::span<const Use> job;
    std::int64_t recorder_ns = 0;
  };

  void add(const Cores& allowed, const Stretch& stretch, Readings& readings);

 private:
  double idle_ns_ = 0;
  double machine_idle_ns_ = 0;
  double job_ns_ = 0;
  double recorder_ns_ = 0;
  double others_ns_ = 0;
  double others_debt_ns_ = 0;
};

}  // namespace stepscope::machine
