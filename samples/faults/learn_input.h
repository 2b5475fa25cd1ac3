// The loop of the faults that lie in a model or its optimizer.
#pragma once

#include <stepscope/nn/containers.hpp>
#include <stepscope/ops/loss.hpp>
#include <stepscope/optim.hpp>

#include "samples/faults/fault.h"

namespace samples::faults {

// Trains a model to give back this one input.
inline Progress learn_input(const Options& options, stepscope::nn::Sequential& model,
                            stepscope::optim::Optimizer& optimizer, const stepscope::Tensor& input,
                            stepscope::optim::ZeroGradOptions clearing = {}) {
  Progress progress{options.steps};
  while (progress.steps_done() < options.steps) {
    optimizer.zero_grad(clearing);
    const stepscope::Tensor loss = mse_loss(model(input), input);
    progress.note_loss(loss);
    loss.backward();
    optimizer.step();
    progress.step_done();
  }
  return progress;
}

}  // namespace samples::faults
