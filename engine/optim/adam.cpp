#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/update.hpp>
#include <stepscope/optim.hpp>

#include <cmath>

namespace stepscope::optim {
namespace {

void update_one(const Tensor& parameter, Tensor gradient, const Tensor& average,
                const Tensor& square_average, const AdamUpdate& update) {
  if (update.decoupled_weight_decay) {
    parameter *= 1 - update.learning_rate * update.weight_decay;
  } else if (update.weight_decay != 0) {
    gradient = gradient + update.weight_decay * parameter;
  }
  average += (1 - update.beta1) * (gradient - average);
  square_average += (1 - update.beta2) * (square(gradient) - square_average);

  // The averages start at zero, so early on they are too small by these factors.
  const double bias = 1 - std::pow(update.beta1, update.step);
  const double square_bias = 1 - std::pow(update.beta2, update.step);
  // In f32, since the usual epsilon is 0 in f16.
  const Tensor spread = sqrt(to(square_average, DType::f32) / square_bias) + update.epsilon;
  parameter -= update.learning_rate / bias * average / spread;
}

}  // namespace

Adam::Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, Decay decay)
    : Optimizer{decay == Decay::decoupled ? "AdamW" : "Adam",
                parameters,
                options.learning_rate,
                {"exp_avg", "exp_avg_sq"}},
      options_{options},
      decay_{decay} {
  options_.weight_decay = options.weight_decay.value_or(decay == Decay::decoupled ? 0.01 : 0);
  expect_option_below(1, "beta1", options_.beta1);
  expect_option_below(1, "beta2", options_.beta2);
  expect_not_negative("epsilon", options_.epsilon);
  expect_not_negative("weight_decay", *options_.weight_decay);
}

void Adam::update(const Group& group) {
  const AdamUpdate update{.learning_rate = learning_rate(),
                          .beta1 = options_.beta1,
                          .beta2 = options_.beta2,
                          .epsilon = options_.epsilon,
                          .weight_decay = *options_.weight_decay,
                          .decoupled_weight_decay = decay_ == Decay::decoupled,
                          .step = group.step};
  const std::vector<Tensor>& averages = group.state[0];
  const std::vector<Tensor>& square_averages = group.state[1];

  if (options_.fused) {
    adam_update_(group.parameters, group.gradients, averages, square_averages, update);
    return;
  }
  for (std::size_t i = 0; i < group.parameters.size(); ++i) {
    update_one(group.parameters[i], group.gradients[i], averages[i], square_averages[i], update);
  }
}

}  // namespace stepscope::optim
