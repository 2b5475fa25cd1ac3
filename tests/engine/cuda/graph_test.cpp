// Compiled functions that run as CUDA graphs, against eager code.
#include "tests/engine/cuda/on_gpu.h"

namespace stepscope {
namespace {

using testing::HasSubstr;
using CudaGraphs = OnGpu;

template <class Function>
auto graphed(Function function) {
  return compile("f", std::move(function), {}, {.cuda_graph = true});
}

// The first call traces, the second warms up, and the third captures.
template <class Function, class... Arguments>
void capture(const Function& function, const Arguments&... arguments) {
  for (int call = 0; call < 3; ++call) function(arguments...);
}

Tensor batch() { return randn({3, 4}, on_gpu); }

TEST_F(CudaGraphs, TrainAsEagerCodeDoesWithNewNoiseInEachStep) {
  nn::Sequential eager =
      copy_on(gpu, nn::Sequential{nn::Linear{4, 6, {.bias = false}}, nn::BatchNorm{6},
                                  nn::Dropout{0.3}, nn::Linear{6, 2}});
  nn::Sequential model = eager;
  const auto compiled = compile(model, {.cuda_graph = true});
  optim::SGD eager_sgd{eager.parameters(), {.learning_rate = 0.1}};
  optim::SGD sgd{model.parameters(), {.learning_rate = 0.1}};
  const auto step = [](const auto& forward, optim::Optimizer& optimizer, int seed) {
    manual_seed(seed);
    optimizer.zero_grad();
    const Tensor input = batch().set_requires_grad();
    mean(square(forward(input))).backward();
    optimizer.step();
    return input.grad();
  };
  for (int seed = 0; seed < 6; ++seed) {
    EXPECT_TRUE(matches(step(compiled, sgd, seed), step(eager, eager_sgd, seed)));
    empty_cache(gpu);
  }
  EXPECT_EQ(compiled.stats().cuda_graph_calls, 4);
  const StateDict wanted = eager.state_dict();
  for (const auto& [name, tensor] : model.state_dict()) {
    EXPECT_TRUE(matches(tensor, wanted.at(name))) << name;
  }
}

TEST_F(CudaGraphs, ResultsOutliveLaterCallsAndTheGraph) {
  const auto product = [](const Tensor& x) { return matmul(x, transpose(x, 0, 1)); };
  const auto f = graphed(product);
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;
  for (int call = 0; call < 5; ++call) {
    inputs.push_back(slice(randn({3, 5}, on_gpu), 1, 1, 5));
    results.push_back(f(inputs.back()));
  }
  EXPECT_EQ(f.stats().cuda_graph_calls, 3);
  f.reset();
  empty_cache(gpu);
  for (int call = 0; call < 5; ++call) EXPECT_TRUE(matches(results[call], product(inputs[call])));

  inputs.clear();
  results.clear();
  empty_cache(gpu);
  EXPECT_EQ(memory_reserved(gpu), 0);
}

TEST_F(CudaGraphs, CallsMayPileUpBeforeABackwardPassThatRunsTwice) {
  const nn::Sequential eager = copy_on(gpu, small_network());
  nn::Sequential model = eager;
  const auto compiled = compile(model, {.cuda_graph = true});
  const Tensor first = batch();
  const Tensor second = batch();
  capture(compiled, first);
  const auto differentiate = [&](const auto& forward) {
    const Tensor loss = sum(forward(first) * forward(second));
    loss.backward({.retain_graph = true});
    loss.backward();
  };
  differentiate(compiled);
  differentiate(eager);
  expect_same_gradients(model, eager);
  EXPECT_EQ(compiled.stats().cuda_graph_calls, 2);
}

TEST_F(CudaGraphs, FollowACapturedTensorToNewMemoryAndNoticeChangesBeforeBackward) {
  const Tensor weight = ones({4, 1}, on_gpu).set_requires_grad();
  const Tensor unused = ones({4}, on_gpu).set_requires_grad();
  const auto f = graphed([&](const Tensor& x) { return sum(matmul(x, weight)) * unused.size(0); });
  const Tensor x = ones({3, 4}, on_gpu);
  capture(f, x);
  weight.set_data(full({4, 1}, 2.0, on_gpu));
  const Tensor y = f(x);
  EXPECT_EQ(y.item(), 96);
  y.backward({.retain_graph = true});
  EXPECT_FALSE(unused.grad().defined());
  fill_(weight.detach(), 0);
  EXPECT_ERROR(y.backward(), "backward: a tensor f32[4, 1] that cuda_graph saved was changed");
}

TEST_F(CudaGraphs, KeepToTheStreamThatTheyFirstRanOn) {
  const auto f = graphed([](const Tensor& x) { return sum(x); });
  {
    const cuda::StreamScope scope{cuda::Stream{}};
    capture(f, ones({2}, on_gpu));
    EXPECT_EQ(f(full({2}, 2.0, on_gpu)).item(), 4);
  }
  EXPECT_EQ(f(full({2}, 3.0, on_gpu)).item(), 6);
  EXPECT_EQ(f.stats().cuda_graph_calls, 2);
}

template <class Function>
std::string refusal_of(Function function, const Tensor& argument) {
  const auto f = graphed(function);
  testing::internal::CaptureStderr();
  capture(f, argument);
  f(argument);
  EXPECT_EQ(f.stats().cuda_graph_calls, 0);
  return testing::internal::GetCapturedStderr();
}

TEST_F(CudaGraphs, WhatCannotBeCapturedSaysWhyAndStillRuns) {
  const Tensor count = zeros({1}, on_gpu);
  EXPECT_THAT(refusal_of([](const Tensor& x) { x += 1; }, count),
              HasSubstr("runs without a CUDA graph: it changes an argument in place"));
  EXPECT_EQ(count.item(), 4);
  EXPECT_THAT(refusal_of([](const Tensor& x) { return to(x, Device::cpu()); }, count),
              HasSubstr("more than one device"));
  EXPECT_THAT(refusal_of([](const Tensor& x) { return x[0]; }, count), HasSubstr("shares memory"));
  EXPECT_THAT(refusal_of([](const Tensor& x) { return std::pair{sum(x), mean(x)}; },
                         batch().set_requires_grad()),
              HasSubstr("more than one of its results"));
}

}  // namespace
}  // namespace stepscope
