#include <stepscope/engine.hpp>

#include <gtest/gtest.h>

namespace stepscope {
namespace {

TEST(OldCheckpoint, TrainingGoesOnAsItDidInTheRelease) {
  const std::filesystem::path file = FIXTURES "/checkpoint-0.1.safetensors";
  nn::Sequential model{nn::Linear{2, 3}, nn::BatchNorm{3}, nn::Tanh{}};
  optim::Adam adam{model.parameters(), {.learning_rate = 0.1}};
  checkpoint::restore(file, model, adam);
  EXPECT_EQ(checkpoint::load_metadata(file).at("epoch"), "2");

  // The first loss shows the weights, and the others the optimizer's state.
  for (const double expected : {0.549577, 0.448673, 0.360803}) {
    adam.zero_grad();
    const Tensor loss = mse_loss(model(tensor({1, 2, 3, 5, 0, 1}, {3, 2})), eye(3));
    loss.backward();
    adam.step();
    EXPECT_NEAR(loss.item(), expected, 1e-4);
  }
}

}  // namespace
}  // namespace stepscope
