// Convolutions add a bias that the batch norm subtracts again. The cure is to leave it out.
#include <stepscope/nn/activations.hpp>
#include <stepscope/nn/containers.hpp>
#include <stepscope/nn/layers.hpp>
#include <stepscope/nn/normalization.hpp>
#include <stepscope/optim.hpp>
#include <stepscope/random.hpp>

#include "samples/faults/learn_input.h"

namespace samples::faults {

using namespace stepscope;

Progress conv_bias_before_norm(const Run& run) {
  constexpr std::int64_t channels = 16;
  const Options& options = run.options;
  const nn::Conv2dOptions before_norm{.bias = !run.fixed};
  nn::Sequential model{nn::Conv2d{channels, channels, 1, before_norm}, nn::BatchNorm2d{channels},
                       nn::ReLU{}, nn::Conv2d{channels, channels, 1, before_norm},
                       nn::BatchNorm2d{channels}};
  model.move_to(options.device);
  optim::SGD optimizer{model.parameters(), {.learning_rate = 0.1}};
  const Tensor images = randn({options.batch, channels, 16, 16}, {.device = options.device});
  return learn_input(options, model, optimizer, images);
}

}  // namespace samples::faults
