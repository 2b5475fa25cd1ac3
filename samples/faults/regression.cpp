#include "samples/faults/regression.h"

#include <stepscope/nn/activations.hpp>
#include <stepscope/nn/layers.hpp>
#include <stepscope/ops/loss.hpp>
#include <stepscope/random.hpp>

namespace samples::faults {

using namespace stepscope;

namespace {

nn::Sequential make_model(Device device) {
  constexpr std::int64_t hidden = 512;
  nn::Sequential model{nn::Linear{Regression::features, hidden}, nn::ReLU{},
                       nn::Linear{hidden, hidden}, nn::ReLU{},
                       nn::Linear{hidden, Regression::features}};
  model.move_to(device);
  return model;
}

}  // namespace

Regression::Regression(const Options& options)
    : options_{options},
      model_{make_model(options.device)},
      optimizer_{model_.parameters(), {.learning_rate = 0.1}} {}

Tensor Regression::random_batch() const {
  return randn({options_.batch, features}, {.device = options_.device});
}

void Regression::step(const Tensor& input, Progress& progress) {
  optimizer_.zero_grad();
  const Tensor loss = mse_loss(model_(input), input);
  progress.note_loss(loss);
  loss.backward();
  optimizer_.step();
  progress.step_done();
}

}  // namespace samples::faults
