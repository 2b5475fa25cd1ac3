#include <stepscope/nn.hpp>
#include <stepscope/ops.hpp>
#include <stepscope/precision.hpp>

#include <gmock/gmock.h>

#include <thread>

#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

using testing::Each;

std::vector<DType> dtypes_of(std::initializer_list<Tensor> tensors) {
  std::vector<DType> dtypes;
  for (const Tensor& tensor : tensors) dtypes.push_back(tensor.dtype());
  return dtypes;
}

class AutocastTo : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Both, AutocastTo, testing::Values(DType::bf16, DType::f16));

TEST_P(AutocastTo, LowersProducts) {
  const Tensor x = rand({2, 2, 2, 2});
  const Tensor row = rand({2});
  const Autocast autocast{GetParam()};
  EXPECT_THAT(dtypes_of({matmul(x, x), matmul(row, row), matmul(to(x, DType::bf16), x),
                         linear(x, x[0][0]), linear(x, x[0][0], row), conv2d(x, x, row),
                         conv_transpose2d(x, x, row), scaled_dot_product_attention(x, x, x)}),
              Each(GetParam()));
}

TEST_P(AutocastTo, WidensWhatNeedsRangeOrDigits) {
  const Tensor x = rand({2, 3}, {.dtype = GetParam()});
  const Tensor classes = zeros({2}, {.dtype = DType::i64});
  constexpr Reduction none = Reduction::none;
  const Autocast autocast{GetParam()};
  EXPECT_THAT(dtypes_of({softmax(x, 1), log_softmax(x, 1), layer_norm(x, {3}), sum(x), mean(x),
                         var(x), stddev(x), norm(x), logsumexp(x, 1), exp(x), log(x), log1p(x),
                         pow(x, 3), square(x), rsqrt(x), reciprocal(x), softplus(x)}),
              Each(DType::f32));
  EXPECT_THAT(dtypes_of({mse_loss(x, x, none), l1_loss(x, x, none), kl_div(x, x, none),
                         binary_cross_entropy(x, x, none), gaussian_kl_div(x, x, none),
                         binary_cross_entropy_with_logits(x, x, none), cross_entropy(x, classes),
                         nll_loss(x, classes)}),
              Each(DType::f32));
}

TEST_P(AutocastTo, LeavesTheRestAlone) {
  const Tensor x = rand({2, 2, 2, 2}, {.dtype = GetParam()});
  const Autocast autocast{GetParam()};
  EXPECT_THAT(dtypes_of({relu(x), x + x, max(x), max_pool2d(x, 2), nn::BatchNorm{2}(x)}),
              Each(GetParam()));
  EXPECT_EQ(relu(ones({1})).dtype(), DType::f32);
  EXPECT_EQ(sum(arange(3)).dtype(), DType::i64);
}

TEST_P(AutocastTo, GivesParametersF32GradientsNearTheExactOnes) {
  manual_seed(1);
  nn::Sequential exact{nn::Conv2d{2, 4, 3, {.bias = false}},
                       nn::BatchNorm{4},
                       nn::GELU{},
                       nn::Flatten{},
                       nn::LayerNorm{16},
                       nn::Linear{16, 3}};
  nn::Sequential mixed = exact;
  const Tensor images = randn({8, 2, 4, 4});
  const Tensor labels = randint(0, 3, {8});
  cross_entropy(exact(images), labels).backward();
  const Autocast autocast{GetParam()};
  cross_entropy(mixed(images), labels).backward();
  for (std::size_t i = 0; i < exact.parameters().size(); ++i) {
    const Tensor wanted = exact.parameters()[i].grad();
    const Tensor got = mixed.parameters()[i].grad();
    EXPECT_EQ(got.dtype(), DType::f32);
    EXPECT_FALSE(equal(got, wanted));
    EXPECT_LT(norm(got - wanted).item(), 0.05 * norm(wanted).item());
  }
}

TEST(Autocast, BackwardIgnoresTheStateAtItsOwnTime) {
  const auto gradient = [](DType forward, DType backward) {
    manual_seed(2);
    const Tensor weight = randn({8, 8}, {.requires_grad = true});
    const Autocast outer{forward};
    const Tensor loss = sum(tanh(matmul(weight, weight)));
    const Autocast inner{backward};
    loss.backward();
    return weight.grad();
  };
  EXPECT_TRUE(equal(gradient(DType::f32, DType::bf16), gradient(DType::f32, DType::f32)));
  EXPECT_TRUE(equal(gradient(DType::bf16, DType::f16), gradient(DType::bf16, DType::f32)));
}

TEST(Autocast, NestsAndBelongsToOneThread) {
  {
    const Autocast outer{DType::f16};
    {
      const Autocast off{DType::f32};
      EXPECT_FALSE(is_autocast_enabled());
    }
    std::thread{[] { EXPECT_FALSE(is_autocast_enabled()); }}.join();
    EXPECT_ERROR(Autocast{DType::i64}, "Autocast: the dtype must be bf16, f16 or f32, but is i64");
    EXPECT_EQ(get_autocast_dtype(), DType::f16);
  }
  EXPECT_FALSE(is_autocast_enabled());
}

}  // namespace
}  // namespace stepscope
