#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/update.hpp>
#include <stepscope/optim.hpp>

#include "engine/core/errors.h"

namespace stepscope::optim {
namespace {

std::vector<std::string> state_names(const SGDOptions& options) {
  if (options.momentum == 0) return {};
  return {"momentum_buffer"};
}

Tensor apply_momentum(const Tensor& gradient, const Tensor& velocity, const SgdUpdate& update) {
  if (update.first_step) {
    copy_(velocity, gradient);
  } else {
    velocity *= update.momentum;
    velocity += (1 - update.dampening) * gradient;
  }
  return update.nesterov ? gradient + update.momentum * velocity : velocity;
}

}  // namespace

SGD::SGD(const std::vector<Tensor>& parameters, const SGDOptions& options)
    : Optimizer{"SGD", parameters, options.learning_rate, state_names(options)}, options_{options} {
  expect_not_negative("momentum", options.momentum);
  expect_not_negative("dampening", options.dampening);
  expect_not_negative("weight_decay", options.weight_decay);
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    engine::fail("SGD", "nesterov needs momentum and no dampening");
  }
}

void SGD::update(const Group& group) {
  const SgdUpdate update{.learning_rate = learning_rate(),
                         .momentum = options_.momentum,
                         .dampening = options_.dampening,
                         .weight_decay = options_.weight_decay,
                         .nesterov = options_.nesterov,
                         .first_step = group.step == 1};
  std::span<const Tensor> velocities;
  if (update.momentum != 0) velocities = group.state[0];

  if (options_.fused) {
    sgd_update_(group.parameters, group.gradients, velocities, update);
    return;
  }
  for (std::size_t i = 0; i < group.parameters.size(); ++i) {
    Tensor direction = group.gradients[i];
    if (update.weight_decay != 0) direction = direction + update.weight_decay * group.parameters[i];
    if (update.momentum != 0) direction = apply_momentum(direction, velocities[i], update);
    group.parameters[i] -= update.learning_rate * direction;
  }
}

}  // namespace stepscope::optim
