#include <stepscope/nn.hpp>
#include <stepscope/ops.hpp>

#include <gmock/gmock.h>

#include <cmath>

#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

TEST(Linear, StartsUniformWithinTheBoundOfItsFanIn) {
  const nn::Linear layer{100, 300};
  for (const Tensor& values : layer.parameters()) {
    EXPECT_LE(max(abs(values)).item(), 0.1F);
    EXPECT_NEAR(stddev(values).item(), 0.1 / std::sqrt(3), 0.01);
  }
  const Tensor input = randn({2, 100});
  EXPECT_TRUE(allclose(layer(input), matmul(input, transpose(layer.weight)) + layer.bias, 0, 1e-5));
}

TEST(Conv2d, PassesOnItsOptions) {
  const nn::Conv2d layer{
      4, 6, {3, 2}, {.stride = 2, .padding = {1, 0}, .dilation = {1, 2}, .groups = 2}};
  EXPECT_EQ(layer.weight.shape(), (Shape{6, 2, 3, 2}));
  EXPECT_EQ(layer(ones({1, 4, 9, 8})).shape(), (Shape{1, 6, 5, 3}));
  EXPECT_FALSE((nn::Conv2d{1, 1, 1, {.bias = false}}.bias.defined()));
}

TEST(ConvTranspose2d, PassesOnItsOptions) {
  const nn::ConvTranspose2d layer{
      4, 6, 3, {.stride = 2, .padding = 1, .output_padding = {1, 0}, .groups = 2}};
  EXPECT_EQ(layer.weight.shape(), (Shape{4, 3, 3, 3}));
  EXPECT_EQ(layer(ones({1, 4, 5, 5})).shape(), (Shape{1, 6, 10, 9}));
}

TEST(Embedding, LooksUpRows) {
  const nn::Embedding layer{5, 3};
  EXPECT_TRUE(equal(layer(arange(2, 4)), slice(layer.weight, 0, 2, 4)));
}

TEST(LayerNorm, NormalisesTheLastDimensions) {
  const Tensor input = tensor({1, 3, 10, 30}, {2, 2});
  EXPECT_TRUE(allclose(nn::LayerNorm{2}(input), tensor({-1, 1, -1, 1}, {2, 2}), 1e-4));
  const nn::LayerNorm whole{{2, 2}, {.affine = false}};
  EXPECT_NEAR(whole(input)[0][0].item(), -10 / std::sqrt(131.5), 1e-5);
  EXPECT_TRUE(whole.parameters().empty());
}

TEST(BatchNorm, LearnsItsStatisticsOnlyInTraining) {
  nn::BatchNorm layer{1, {.epsilon = 0, .momentum = 0.5}};
  const Tensor input = tensor({1, 3}, {2, 1});
  EXPECT_TRUE(allclose(layer(input), tensor({-1, 1}, {2, 1})));
  layer.eval();
  EXPECT_TRUE(allclose(layer(input), (input - 1) / std::sqrt(1.5), 1e-5, 1e-6));
  EXPECT_EQ(layer.running_mean.item(), 1);
  EXPECT_EQ(layer.num_batches_tracked.item(), 1);
}

TEST(PackedAttention, AttendsWithinEachHead) {
  const Tensor packed = randn({2, 5, 3 * 8});
  const Tensor mixed = nn::PackedAttention{2, {.is_causal = true}}(packed);
  const std::vector<Tensor> parts = chunk(packed, 6, 2);
  const Tensor second_head =
      scaled_dot_product_attention(parts[1], parts[3], parts[5], {.is_causal = true});
  EXPECT_TRUE(allclose(slice(mixed, 2, 4), second_head, 1e-4, 1e-5));
}

TEST(Activations, AreTheirOperators) {
  const Tensor x = linspace(-2, 2, 5);
  EXPECT_TRUE(equal(nn::ReLU{}(x), relu(x)));
  EXPECT_TRUE(equal(nn::GELU{}(x), gelu(x)));
  EXPECT_TRUE(equal(nn::SiLU{}(x), silu(x)));
  EXPECT_TRUE(equal(nn::Sigmoid{}(x), sigmoid(x)));
  EXPECT_TRUE(equal(nn::Tanh{}(x), tanh(x)));
  EXPECT_TRUE(equal(nn::Softmax{}(x), softmax(x)));
  EXPECT_TRUE(equal(nn::LeakyReLU{0.5}(x), tensor({-1, -0.5, 0, 1, 2})));
}

TEST(Reshaping, KeepsTheBatch) {
  const Tensor images = tensor({1, 2, 3, 6}, {1, 1, 2, 2});
  EXPECT_EQ(nn::MaxPool2d{2}(images).item(), 6);
  EXPECT_EQ(nn::AvgPool2d{2}(images).item(), 3);
  EXPECT_EQ(nn::Flatten{}(images).shape(), (Shape{1, 4}));
  EXPECT_EQ((nn::Unflatten{1, {2, 3}}(ones({5, 6})).shape()), (Shape{5, 2, 3}));
}

TEST(Layers, RefuseImpossibleSizes) {
  EXPECT_ERROR((nn::Linear{0, 3}), "Linear: sizes must be positive, but are [0, 3]");
  EXPECT_ERROR((nn::Embedding{3, -1}), "Embedding: sizes must be positive");
  EXPECT_ERROR((nn::Conv2d{3, 4, 1, {.groups = 2}}), "Conv2d: 3 and 4 channels do not divide");
  EXPECT_ERROR(nn::PackedAttention{2}(ones({1, 4, 9})), "PackedAttention: [1, 4, 9] is not");
}

}  // namespace
}  // namespace stepscope
