#include "tests/engine/cuda/on_gpu.h"

namespace stepscope {
namespace {

using testing::ElementsAre;
using GpuBackward = OnGpu;

TEST_F(GpuBackward, RunsOnTheStreamOfTheForwardPass) {
  const cuda::Stream side;
  bool was_on_side = false;
  const CustomFunction twice{.forward = [](const auto& inputs) { return inputs[0] * 2; },
                             .backward =
                                 [&](const Tensor& gradient, const auto&, const Tensor&) {
                                   was_on_side = cuda::Stream::current() == side;
                                   return std::vector{gradient * 2};
                                 }};
  const Tensor x = ones({2}, on_gpu).set_requires_grad();
  side.wait(cuda::Stream::current());
  Tensor y;
  {
    const cuda::StreamScope scope{side};
    y = apply_custom("twice", twice, {x});
  }
  y.backward(full({2}, 5.0, on_gpu));
  EXPECT_TRUE(was_on_side);
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(10, 10));
}

TEST_F(GpuBackward, AddsUpBranchesThatRanOnOtherStreams) {
  const nn::Sequential host = small_network();
  const nn::Sequential model = copy_on(gpu, host);
  const cuda::Stream main = cuda::Stream::current();
  const auto on = [&](const cuda::Stream& side, const Tensor& input, auto branch) {
    side.wait(main);
    const cuda::StreamScope scope{side};
    Tensor output = branch(input);
    main.wait(side);
    return output;
  };
  const auto left = [](const Tensor& x) { return sum(square(x)); };
  const auto right = [](const Tensor& x) { return mean(exp(x)); };
  const std::array<cuda::Stream, 2> sides{cuda::Stream{}, cuda::Stream{}};

  for (int pass = 0; pass < 3; ++pass) {
    const Tensor batch = randn({3, 4});
    const Tensor wanted = host(batch);
    (left(wanted) * right(wanted)).backward();
    const Tensor ours = model(to(batch, gpu, {.non_blocking = true}));
    (on(sides[0], ours, left) * on(sides[1], ours, right)).backward();
  }
  expect_same_gradients(model, host);
}

TEST_F(GpuBackward, AddsNothingToAGradientThatAnotherStreamStillReads) {
  const Tensor x = ones({2}, on_gpu).set_requires_grad();
  const Tensor weight = ones({2}, on_gpu).set_requires_grad();
  const cuda::Stream side;
  const auto doubled_on_side = [&](const Tensor& input) {
    side.wait(cuda::Stream::current());
    const cuda::StreamScope scope{side};
    return input * 2;
  };
  const CustomFunction hurry{.forward = [](const auto& inputs) { return inputs[0] * 1; },
                             .backward =
                                 [](const Tensor& gradient, const auto&, const Tensor&) {
                                   cuda::Stream::current().synchronize();
                                   return std::vector{gradient};
                                 }};
  // `far` and `near` get one gradient from their sum. Then `near` gets another from `tripled`, and
  // its stream runs ahead of the side one.
  const Tensor halfway = doubled_on_side(weight);
  const Tensor near = apply_custom("hurry", hurry, {x});
  const Tensor tripled = near * 3;
  const Tensor far = doubled_on_side(halfway);
  cuda::Stream::current().wait(side);
  ((far + near) * 7 + tripled).backward(ones({2}, on_gpu));
  EXPECT_THAT(weight.grad().to_vector(), ElementsAre(28, 28));
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(10, 10));
}

TEST_F(GpuBackward, CrossesBetweenTheHostAndASideStream) {
  const Tensor x = tensor({1, 2}).set_requires_grad();
  Tensor y;
  {
    const cuda::StreamScope scope{cuda::Stream{}};
    y = to(square(to(x, gpu)), Device::cpu());
  }
  sum(y * 3).backward();
  EXPECT_EQ(x.grad().device(), Device::cpu());
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(6, 12));
}

}  // namespace
}  // namespace stepscope
