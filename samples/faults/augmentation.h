// What the faults of a compiled function share: work that gains much from being compiled.
#pragma once

#include <stepscope/compile.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/reduction.hpp>
#include <stepscope/random.hpp>

#include <cstdint>

#include "samples/faults/regression.h"

namespace samples::faults {

// A chain of element-wise operators, which a graph runs as one. `gain` is a number or a tensor.
inline stepscope::Tensor adjust(const stepscope::Tensor& images, const stepscope::Operand& gain) {
  const stepscope::Tensor contrasted = clamp((images - 0.5) * gain + 0.5, 0, 1);
  return (square(contrasted) - 0.45) * 4;
}

// Trains on what `augment(images, step)` gives.
template <class Augment>
Progress train_on_augmented(const Options& options, const Augment& augment) {
  const stepscope::Tensor images =
      stepscope::rand({options.batch, 256, Regression::features}, {.device = options.device});
  Regression regression{options};
  Progress progress{options.steps};
  for (std::int64_t step = 0; step < options.steps; ++step) {
    regression.step(mean(augment(images, step), 1), progress);
  }
  return progress;
}

// The gain rises after every `steps_per_gain` steps. The fault passes it as a number, each of which
// needs a graph of its own, and the cure as a tensor.
inline Progress train_with_rising_gain(const Run& run, const auto& compiled,
                                       std::int64_t steps_per_gain) {
  return train_on_augmented(run.options, [&](const stepscope::Tensor& images, std::int64_t step) {
    const std::int64_t rises = step / steps_per_gain;
    const double gain = 1 + 0.01 * static_cast<double>(rises);
    return run.fixed ? compiled(images, stepscope::full({}, gain, {.device = images.device()}))
                     : compiled(images, gain);
  });
}

}  // namespace samples::faults
