#include <stepscope/engine.hpp>

#include <gmock/gmock.h>

#include <limits>

#include "tests/engine/expect_error.h"
#include "tests/engine/record_and_query.h"

namespace stepscope {
namespace {

using testing::ElementsAre;

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Scaling : testing::Test {
  nn::Parameter weight = nn::Parameter::zeros({1});
  optim::SGD sgd{{weight}, {.learning_rate = 1}};
  GradScaler scaler{{.init_scale = 8, .growth_interval = 2}};

  void backward(double gradient) {
    sgd.zero_grad();
    scaler.scale(sum(weight * gradient)).backward();
  }

  bool train(double gradient) {
    backward(gradient);
    const bool stepped = scaler.step(sgd);
    scaler.update();
    return stepped;
  }
};

TEST_F(Scaling, SkipsOverflowsAndAdaptsTheScale) {
  std::vector<double> scales;
  for (const double gradient : {1.0, infinity, 1.0, 1.0, 1.0, 0 * infinity}) {
    EXPECT_EQ(train(gradient), gradient == 1);
    scales.push_back(scaler.get_scale());
  }
  EXPECT_THAT(scales, ElementsAre(8, 4, 4, 8, 8, 4));
  EXPECT_EQ(weight.item(), -4);
}

TEST_F(Scaling, ASkippedStepCounts) {
  const auto loop = [&] {
    for (const double gradient : {infinity, 1.0, infinity}) train(gradient);
  };
  EXPECT_THAT(record_and_query(loop,
                               "SELECT steps.number || ' ' || name FROM steps JOIN spans "
                               "ON step = number WHERE role = 'optimizer_step' ORDER BY 1"),
              ElementsAre("0 SGD.skip_step", "1 SGD.step", "2 SGD.skip_step"));
}

TEST_F(Scaling, UnscalesOnceForClipping) {
  backward(3);
  EXPECT_EQ(weight.grad().item(), 24);
  scaler.unscale_(sgd);
  EXPECT_EQ(optim::clip_grad_norm_({weight}, 1).item(), 3);
  scaler.step(sgd);
  EXPECT_NEAR(weight.item(), -1, 1e-5);
}

TEST_F(Scaling, EachOptimizerDecidesForItself) {
  const nn::Parameter other = nn::Parameter::zeros({1});
  optim::SGD other_sgd{{other}};
  scaler.scale(sum(weight + other * infinity)).backward();
  EXPECT_FALSE(scaler.step(other_sgd));
  EXPECT_TRUE(scaler.step(sgd));
  scaler.update();
  EXPECT_EQ(scaler.get_scale(), 4);
}

TEST_F(Scaling, SavesGradientsThatVanishInF16) {
  const auto gradient_with = [](bool enabled) {
    const nn::Parameter matrix = nn::Parameter::ones({1, 1});
    optim::SGD optimizer{{matrix}};
    GradScaler usual{{.enabled = enabled}};
    const Autocast autocast{DType::f16};
    usual.scale(sum(matmul(matrix, ones({1, 1}))) * 1e-8).backward();
    usual.step(optimizer);
    return matrix.grad().item();
  };
  EXPECT_EQ(gradient_with(false), 0);
  EXPECT_NEAR(gradient_with(true), 1e-8, 1e-11);
}

TEST_F(Scaling, ResumesFromItsState) {
  train(infinity);
  train(1);
  const StateDict state = scaler.state_dict();
  scaler = GradScaler{{.growth_interval = 2}};
  scaler.load_state_dict(state);
  EXPECT_EQ(scaler.get_scale(), 4);
  train(1);
  EXPECT_EQ(scaler.get_scale(), 8);
}

TEST_F(Scaling, TheScaleStaysFinite) {
  scaler = GradScaler{{.init_scale = 0x1p127, .growth_interval = 1}};
  train(0);
  EXPECT_EQ(scaler.get_scale(), 0x1p127);
}

TEST_F(Scaling, NamesWhatIsWrong) {
  EXPECT_ERROR(GradScaler{{.device = Device::cuda()}}.scale(ones({})),
               "GradScaler::scale: the loss is on cpu, but the scaler is for cuda:0");
  EXPECT_ERROR(GradScaler{{.backoff_factor = 2}}, "GradScaler: backoff_factor must be in (0, 1)");
  EXPECT_ERROR(scaler.load_state_dict({}), "load_state_dict: the state has no number 'scale'");
  EXPECT_ERROR(scaler.update(), "GradScaler::update: there has been no step");
  backward(1);
  scaler.step(sgd);
  EXPECT_ERROR(scaler.step(sgd), "GradScaler::step: this optimizer has had its step");
  EXPECT_ERROR(scaler.unscale_(sgd), "GradScaler::unscale_: these gradients are unscaled already");
}

}  // namespace
}  // namespace stepscope
