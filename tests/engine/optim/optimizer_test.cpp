#include <stepscope/ops.hpp>
#include <stepscope/optim.hpp>

#include <gmock/gmock.h>

#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

Tensor leaf(std::initializer_list<double> values) { return tensor(values).set_requires_grad(); }

// Descends x^2 / 2, whose gradient is x.
void descend(optim::Optimizer& optimizer, const Tensor& x, int steps) {
  for (int step = 0; step < steps; ++step) {
    optimizer.zero_grad();
    sum(square(x) / 2).backward();
    optimizer.step();
  }
}

template <class Optimizer, class Options>
void expect_after_three_steps(Options options, double expected) {
  for (const bool fused : {true, false}) {
    options.fused = fused;
    options.learning_rate = 0.1;
    const Tensor x = leaf({1});
    Optimizer optimizer{{x}, options};
    descend(optimizer, x, 3);
    EXPECT_NEAR(x.item(), expected, 1e-5) << "fused: " << fused;
  }
}

// The expected values are what PyTorch's optimizers give with the same options.
TEST(SGD, MatchesPyTorch) {
  const auto expect = expect_after_three_steps<optim::SGD, optim::SGDOptions>;
  expect({}, 0.729000);
  expect({.momentum = 0.9, .dampening = 0.25, .weight_decay = 0.5}, 0.342133);
  expect({.momentum = 0.9, .nesterov = true}, 0.327321);
}

TEST(Adam, MatchesPyTorch) {
  const auto expect = expect_after_three_steps<optim::Adam, optim::AdamOptions>;
  expect({}, 0.701586);
  expect({.beta1 = 0.5, .beta2 = 0.6, .epsilon = 0.5, .weight_decay = 0.5}, 0.778915);
}

TEST(AdamW, MatchesPyTorch) {
  const auto expect = expect_after_three_steps<optim::AdamW, optim::AdamOptions>;
  expect({}, 0.698911);
  expect({.weight_decay = 0.5}, 0.574974);
}

TEST(Optimizer, CountsUpdatesForEachParameter) {
  const Tensor early = leaf({1});
  const Tensor late = leaf({1});
  optim::Adam adam{{early, late}, {.learning_rate = 0.1}};
  descend(adam, early, 2);
  EXPECT_EQ(late.item(), 1);
  sum(early + late).backward();
  adam.step();
  EXPECT_NEAR(late.item(), 0.9, 1e-6);  // Adam's first step is as long as the learning rate.
  EXPECT_EQ(adam.state_dict().at("0.step").item(), 3);
}

TEST(Optimizer, FollowsANewLearningRate) {
  const Tensor x = leaf({1});
  optim::SGD sgd{{x}};
  sgd.set_learning_rate(0.5);
  descend(sgd, x, 1);
  EXPECT_EQ(x.item(), 0.5);
}

TEST(Optimizer, ReleasesGradientsOrFillsThem) {
  const Tensor x = leaf({1});
  optim::SGD sgd{{x}};
  descend(sgd, x, 1);
  sgd.zero_grad({.set_to_none = false});
  EXPECT_EQ(x.grad().item(), 0);
  sgd.zero_grad();
  EXPECT_FALSE(x.grad().defined());
}

TEST(Optimizer, DeclaresTheRolesOfItsMemory) {
  const Tensor x = leaf({1, 2, 3});
  const std::int64_t before = memory_allocated(MemoryRole::optimizer_state);
  optim::Adam adam{{x}, {.fused = false}};
  descend(adam, x, 2);
  EXPECT_EQ(x.role(), MemoryRole::parameter);
  EXPECT_EQ(memory_allocated(MemoryRole::optimizer_state) - before, 2 * x.nbytes());
}

TEST(Optimizer, RefusesAStateThatDoesNotFit) {
  const Tensor x = leaf({1, 2});
  optim::Adam adam{{x}};
  descend(adam, x, 1);
  StateDict state = adam.state_dict();
  EXPECT_ERROR(optim::SGD{{x}}.load_state_dict(state),
               "load_state_dict: this SGD has no '0.exp_avg'");
  state["0.step"] = full({}, 5);
  state["0.exp_avg"] = zeros({3});
  EXPECT_ERROR(adam.load_state_dict(state), "load_state_dict: '0.exp_avg' is [2] in the optimizer");
  state.erase("0.exp_avg");
  EXPECT_ERROR(adam.load_state_dict(state), "load_state_dict: the state has no '0.exp_avg'");
  EXPECT_EQ(adam.state_dict().at("0.step").item(), 1);
}

TEST(Optimizer, RefusesWhatItCannotTrain) {
  const Tensor x = leaf({1});
  EXPECT_ERROR(optim::SGD{std::vector<Tensor>{}}, "SGD: there are no parameters");
  EXPECT_ERROR((optim::SGD{{x, x}}), "SGD: parameter 1 is listed twice");
  EXPECT_ERROR(optim::SGD{{x * 2}}, "SGD: parameter 0 is computed from other tensors");
  EXPECT_ERROR((optim::SGD{{x}, {.nesterov = true}}), "SGD: nesterov needs momentum");
  EXPECT_ERROR((optim::Adam{{x}, {.learning_rate = -1}}),
               "Adam: learning_rate must be in [0, inf)");
  EXPECT_ERROR((optim::AdamW{{x}, {.beta2 = 1}}), "AdamW: beta2 must be in [0, 1), but is 1");
}

TEST(Clipping, LimitsTheNormOfAllGradientsTogether) {
  const std::vector<Tensor> parameters{leaf({0}), leaf({0}), leaf({0})};
  EXPECT_EQ(optim::clip_grad_norm_(parameters, 1).item(), 0);
  parameters[0].set_grad(tensor({3}));
  parameters[1].set_grad(tensor({-4}));
  EXPECT_FLOAT_EQ(optim::clip_grad_norm_(parameters, 10).item(), 5);
  EXPECT_FLOAT_EQ(optim::clip_grad_norm_(parameters, 1).item(), 5);
  EXPECT_NEAR(parameters[1].grad().item(), -0.8, 1e-6);
  EXPECT_ERROR(optim::clip_grad_norm_(parameters, -1), "clip_grad_norm_: the limit must be 0");
}

TEST(Clipping, LimitsEachElement) {
  const Tensor x = leaf({0, 0, 0});
  x.set_grad(tensor({-3, 0.5, 3}));
  optim::clip_grad_value_({x}, 1);
  EXPECT_TRUE(equal(x.grad(), tensor({-1, 0.5, 1})));
}

TEST(Adam, AZeroGradientLeavesHalfPrecisionAlone) {
  for (const bool fused : {true, false}) {
    Tensor x = ones({2}, {.dtype = DType::f16, .requires_grad = true});
    x.set_grad(zeros_like(x.detach()));
    optim::Adam{{x}, {.fused = fused}}.step();
    EXPECT_EQ(x[0].item(), 1) << fused;
  }
}

}  // namespace
}  // namespace stepscope
