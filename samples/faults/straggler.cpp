// The last rank writes a report in every step, while the others wait. The cure is not to.
// Run it under mpirun.
#include <thread>

#include "samples/common/ranks.h"
#include "samples/faults/regression.h"

namespace samples::faults {

Progress straggler(const Run& run) {
  const auto group = stepscope::distributed::init();
  const bool reports = !run.fixed && group.rank() == group.world_size() - 1;
  Regression regression{run.options};
  const auto parallel = replicate(regression.model());
  const stepscope::Tensor batch = regression.random_batch();
  Progress progress{run.options.steps};
  for (std::int64_t step = 0; step < run.options.steps; ++step) {
    if (reports) std::this_thread::sleep_for(std::chrono::milliseconds{30});
    regression.step(batch, progress);
  }
  return progress;
}

}  // namespace samples::faults
