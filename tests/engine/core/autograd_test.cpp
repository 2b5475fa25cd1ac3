#include <gmock/gmock.h>
#include <stepscope/ops.hpp>

#include <thread>

#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

using testing::Each;
using testing::ElementsAre;

Tensor leaf() { return tensor({1, 2, 3}).set_requires_grad(); }

TEST(Autograd, AddsUpPathsAndPasses) {
  const Tensor x = leaf();
  const Tensor y = x * 2;
  sum(y * y + y + x).backward();
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(11, 19, 27));
  sum(x).backward();
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(12, 20, 28));
  EXPECT_FALSE(y.grad().defined());
}

TEST(Autograd, GivesEachLeafAGradientOfItsOwn) {
  const Tensor x = leaf();
  const Tensor y = leaf();
  const Tensor start = ones({3});
  (x + y).backward(start);
  zero_(x.grad());
  EXPECT_THAT(y.grad().to_vector(), Each(1));
  EXPECT_THAT(start.to_vector(), Each(1));
}

TEST(Autograd, StopsAtNoGradAndDetach) {
  const Tensor x = leaf();
  sum(x * x.detach()).backward();
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(1, 2, 3));
  const NoGrad no_grad;
  EXPECT_FALSE((x * 2).requires_grad());
  std::thread{[&] { EXPECT_TRUE((x * 2).requires_grad()); }}.join();
}

TEST(Autograd, RefusesASecondPassUnlessTheGraphWasKept) {
  const Tensor x = leaf();
  const Tensor loss = sum(x * x);
  loss.backward({.retain_graph = true});
  loss.backward();
  EXPECT_ERROR(loss.backward(), "backward: an earlier backward pass has freed the graph at sum");
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(4, 8, 12));
}

TEST(Autograd, LetsAViewOfALeafServeManyPasses) {
  const Tensor x = leaf();
  const Tensor first = x[0];
  for (int pass = 0; pass < 2; ++pass) {
    (first * 3).backward();
    const NoGrad no_grad;
    x -= 1;
  }
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(6, 0, 0));
}

TEST(Autograd, FreesSavedTensorsAsItGoes) {
  const std::int64_t before = memory_allocated();
  std::int64_t held_at_the_end = 0;
  const CustomFunction watch{
      .forward = [](const std::vector<Tensor>& in) { return in[0]; },
      .backward =
          [&](const Tensor& gradient, const std::vector<Tensor>&, const Tensor&) {
            held_at_the_end = memory_allocated() - before;
            return std::vector{gradient};
          }};
  const Tensor x = ones({1000}, {.requires_grad = true});
  Tensor y = apply_custom("watch", watch, {x});
  for (int layer = 0; layer < 50; ++layer) y = tanh(y);
  y = sum(y);
  EXPECT_GT(memory_allocated() - before, 50 * x.nbytes());
  y.backward();
  EXPECT_LT(held_at_the_end, 4 * x.nbytes());
}

TEST(Autograd, RunsAndDropsVeryDeepGraphs) {
  const Tensor x = ones({}, {.requires_grad = true});
  const auto chain = [&] {
    Tensor y = x;
    for (int link = 0; link < 100'000; ++link) y = maximum(y, y);
    return y;
  };
  chain();
  chain().backward();
  EXPECT_EQ(x.grad().item(), 1);
}

TEST(Autograd, DetectsAChangeToASavedTensorBeforeTouchingAnyGradient) {
  const Tensor x = leaf();
  const Tensor other = leaf();
  const Tensor y = exp(x);
  const Tensor loss = sum(y + other);
  fill_(y.detach()[1], 0);
  EXPECT_ERROR(loss.backward(), "backward: a tensor f32[3] that exp saved was changed in place");
  EXPECT_FALSE(other.grad().defined());
}

TEST(Autograd, CountsRawWritesAndUpdatesAsChanges) {
  const Tensor x = leaf();
  const Tensor before_write = sum(x * x);
  x.mutable_values<float>()[0] = 5;
  EXPECT_ERROR(before_write.backward(), "backward: a tensor f32[3] that mul saved");
  const Tensor before_update = sum(x * x);
  sgd_update_(std::vector{x}, std::vector{ones({3})}, {}, {});
  EXPECT_ERROR(before_update.backward(), "backward: a tensor f32[3] that mul saved");
}

TEST(Autograd, AllowsAChangeToATensorThatNoDerivativeReads) {
  const Tensor x = leaf();
  const Tensor y = x + 1;
  const Tensor loss = sum(y * tensor({4, 5, 6}));
  zero_(y);
  loss.backward();
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(4, 5, 6));
}

TEST(Autograd, FollowsValuesWrittenIntoAPlainTensor) {
  const Tensor x = leaf();
  const Tensor grid = zeros({2, 3});
  const Tensor column = select(grid, 1, 2);
  copy_(grid[1], x * x);
  ASSERT_TRUE(column.requires_grad());
  sum(column).backward();
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(0, 0, 6));
}

TEST(Autograd, LeaksNothingWhenATensorIsOverwrittenWithItsOwnResult) {
  const std::int64_t before = memory_allocated();
  {
    const Tensor y = leaf() * 2;
    copy_(y, sin(y));
  }
  EXPECT_EQ(memory_allocated(), before);
}

TEST(Autograd, ProtectsLeavesFromChangesInPlace) {
  const Tensor x = leaf();
  EXPECT_ERROR(x += 1, "add_: the target (shape [3]) is a leaf");
  EXPECT_ERROR(zero_(x[0]), "zero_: the target (shape []) is a leaf");
  EXPECT_THAT(x.to_vector(), ElementsAre(1, 2, 3));
}

TEST(Autograd, SharesTheGradientAmongTies) {
  const Tensor x = tensor({2, 2, 1, 0}).set_requires_grad();
  (max(x) + sum(max_pool2d(view(x, {1, 2, 2}), 2)) + norm(x * 0)).backward();
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(1.5, 0.5, 0, 0));
}

TEST(Autograd, SetDataKeepsTheLeaf) {
  const Tensor x = leaf();
  sum(x).backward();
  x.set_data(ones({2}, {DType::bf16}));
  sum(x * 3).backward();
  EXPECT_EQ(to_string(x.grad()), "bf16[2] {3, 3}");
}

TEST(Autograd, UsesAndChecksACustomDerivative) {
  CustomFunction straight_through{
      .forward = [](const std::vector<Tensor>& in) { return round(in[0]); },
      .backward = [](const Tensor& gradient, const std::vector<Tensor>&,
                     const Tensor& output) { return std::vector{gradient * output}; }};
  const Tensor x = leaf();
  sum(apply_custom("quantize", straight_through, {x * 0.6})).backward();
  EXPECT_TRUE(allclose(x.grad(), tensor({0.6, 0.6, 1.2})));

  straight_through.backward = [](auto&&...) { return std::vector{ones({2})}; };
  EXPECT_ERROR(sum(apply_custom("quantize", straight_through, {x})).backward(),
               "quantize: backward returned shape [2] for input 0 of shape [3]");
  EXPECT_TRUE(is_grad_enabled());
}

TEST(Autograd, AddsUpPassesFromSeveralThreads) {
  const Tensor x = leaf();
  const auto train = [&] {
    for (int pass = 0; pass < 200; ++pass) sum(x * 1).backward();
  };
  std::thread other{train};
  train();
  other.join();
  EXPECT_THAT(x.grad().to_vector(), Each(400));
}

}  // namespace
}  // namespace stepscope
