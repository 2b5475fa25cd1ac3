// The loop marks a step when it has its batch, and again after the update. The cure is to mark one.
#include <stepscope/probe.hpp>

#include "samples/faults/regression.h"

namespace samples::faults {

Progress miscounted_steps(const Run& run) {
  Regression regression{run.options};
  Progress progress{run.options.steps};
  for (std::int64_t step = 0; step < run.options.steps; ++step) {
    const stepscope::Tensor batch = regression.random_batch();
    if (!run.fixed) stepscope::step();
    regression.step(batch, progress);
    stepscope::step();
  }
  return progress;
}

}  // namespace samples::faults
