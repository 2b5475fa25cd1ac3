// The loop adds up a score that is still attached to its graph. The cure is to detach it.
#include <stepscope/creation.hpp>
#include <stepscope/ops.hpp>

#include "samples/faults/regression.h"

namespace samples::faults {

Progress memory_leak(const Run& run) {
  using namespace stepscope;
  Regression regression{run.options};
  const Tensor held_out = regression.random_batch();
  Tensor total_score = zeros({}, {.device = run.options.device});
  Progress progress{run.options.steps};
  while (progress.steps_done() < run.options.steps) {
    const Tensor score = mse_loss(regression.model()(held_out), held_out);
    total_score = total_score + (run.fixed ? score.detach() : score);
    regression.step(regression.random_batch(), progress);
  }
  return progress;
}

}  // namespace samples::faults
