// Each update gets a parameter, a gradient and its state, and shows the parameter and state after.
#include <cmath>

#include "tests/engine/operators/cases.h"

namespace stepscope::test {
namespace {

const Input values = real({3, 7});

Case sgd(const std::string& name, const SgdUpdate& update) {
  const Compute compute = [update](const Tensors& x) {
    const Tensors parameter{x[0] * 1};
    const Tensors velocity{clone(x[2])};
    sgd_update_(parameter, Tensors{x[1]}, velocity, update);
    return stack({parameter[0], velocity[0]});
  };
  const auto formula = [update](const Arguments& x, const Index& i) {
    double step = x[1](i) + update.weight_decay * x[0](i);
    double velocity = x[2](i);
    if (update.momentum != 0) {
      velocity =
          update.first_step ? step : update.momentum * velocity + (1 - update.dampening) * step;
      step = update.nesterov ? step + update.momentum * velocity : velocity;
    }
    return i[0] == 0 ? x[0](i) - update.learning_rate * step : velocity;
  };
  return {"sgd_update_ " + name,
          {values, values, values},
          compute,
          by_index({2, 3, 7}, formula),
          false};
}

Case adam(const std::string& name, const AdamUpdate& update) {
  const Compute compute = [update](const Tensors& x) {
    const Tensors state{x[0] * 1, clone(x[2]), clone(x[3])};
    adam_update_(Tensors{state[0]}, Tensors{x[1]}, Tensors{state[1]}, Tensors{state[2]}, update);
    return stack(state);
  };
  const auto formula = [update](const Arguments& x, const Index& i) {
    const double decay = update.weight_decay * x[0](i);
    const double gradient = x[1](i) + (update.decoupled_weight_decay ? 0 : decay);
    const double first = update.beta1 * x[2](i) + (1 - update.beta1) * gradient;
    const double second = update.beta2 * x[3](i) + (1 - update.beta2) * gradient * gradient;
    const double step =
        first / (1 - std::pow(update.beta1, update.step)) /
        (std::sqrt(second / (1 - std::pow(update.beta2, update.step))) + update.epsilon);
    const double moved =
        x[0](i) - update.learning_rate * (step + (update.decoupled_weight_decay ? decay : 0));
    return std::vector{moved, first, second}[i[0]];
  };
  return {"adam_update_ " + name,
          {values, values, values, real({3, 7}, 0.1, 2)},
          compute,
          by_index({3, 3, 7}, formula),
          false};
}

Tensor scaled_pair(const Tensors& x) {
  const Tensors pair{clone(x[0]), clone(x[1])};
  scale_(pair, x[2]);
  return pair[0] - pair[1];
}

Values norm_of_all(const Arguments& x) {
  double squares = 0;
  for (const Values& tensor : x) {
    for (const double value : tensor.data) squares += value * value;
  }
  return {{}, {std::sqrt(squares)}};
}

}  // namespace

Cases update_cases() {
  return {
      sgd("plain", {.learning_rate = 0.3, .weight_decay = 0.1}),
      sgd("damped", {.learning_rate = 0.3, .momentum = 0.8, .dampening = 0.4}),
      sgd("first", {.learning_rate = 0.3, .momentum = 0.8, .dampening = 0.4, .first_step = true}),
      sgd("nesterov", {.learning_rate = 0.3, .momentum = 0.8, .nesterov = true}),
      adam("coupled", {.learning_rate = 0.5, .epsilon = 0.1, .weight_decay = 0.2, .step = 3}),
      adam("decoupled", {.learning_rate = 0.5,
                         .beta2 = 0.9,
                         .weight_decay = 0.2,
                         .decoupled_weight_decay = true}),
      {"total_norm", {values, real({}), real({0})}, COMPUTE(total_norm(x)), norm_of_all, false},
      {"scale_", {values, values, real({})}, scaled_pair, POINTWISE((a - b) * c), false},
  };
}

}  // namespace stepscope::test
