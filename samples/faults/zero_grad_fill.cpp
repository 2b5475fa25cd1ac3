// Gradients are filled with zeros, and then added to. The cure is to release them.
#include "samples/faults/learn_input.h"
#include "samples/faults/regression.h"

namespace samples::faults {

Progress zero_grad_fill(const Run& run) {
  Regression regression{run.options};
  stepscope::optim::SGD optimizer{regression.model().parameters(), {.learning_rate = 0.1}};
  return learn_input(run.options, regression.model(), optimizer, regression.random_batch(),
                     {.set_to_none = run.fixed});
}

}  // namespace samples::faults
