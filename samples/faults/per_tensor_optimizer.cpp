// Adam runs a dozen operators for each tensor. The cure is its fused form.
#include "samples/faults/learn_input.h"
#include "samples/faults/regression.h"

namespace samples::faults {

Progress per_tensor_optimizer(const Run& run) {
  Regression regression{run.options};
  stepscope::optim::Adam optimizer{regression.model().parameters(), {.fused = run.fixed}};
  return learn_input(run.options, regression.model(), optimizer, regression.random_batch());
}

}  // namespace samples::faults
