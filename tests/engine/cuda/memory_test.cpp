#include <random>

#include "tests/engine/cuda/on_gpu.h"
#include "tests/engine/record_and_query.h"

namespace stepscope {
namespace {

using testing::ElementsAre;

constexpr std::int64_t mebibyte = 1 << 20;

Tensor block_of(std::int64_t bytes) { return empty({bytes}, {DType::u8, gpu}); }

struct GpuMemory : OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (IsSkipped()) return;
    empty_cache(gpu);
    ASSERT_EQ(memory_reserved(gpu), 0);
  }
};

TEST_F(GpuMemory, SplitsASegmentAndMergesItAgain) {
  block_of(12 * mebibyte);
  {
    const Tensor first = block_of(4 * mebibyte);
    Tensor middle = block_of(4 * mebibyte);
    const Tensor last = block_of(4 * mebibyte - 3);
    EXPECT_EQ(memory_allocated(gpu), 12 * mebibyte - 3);
    middle = {};
    empty_cache(gpu);
    EXPECT_EQ(memory_reserved(gpu), 12 * mebibyte);
  }
  block_of(12 * mebibyte);
  EXPECT_EQ(memory_reserved(gpu), 12 * mebibyte);
}

TEST_F(GpuMemory, NeverGivesTwoTensorsTheSameBytes) {
  std::minstd_rand dice{1};
  std::vector<std::pair<Tensor, int>> live(12);
  for (int turn = 0; turn < 150; ++turn) {
    auto& [tensor, value] = live[dice() % live.size()];
    if (tensor.defined()) {
      ASSERT_THAT(tensor.to_vector<int>(), testing::Each(value));
    }
    value = turn;
    tensor = to(full({static_cast<std::int64_t>(1 + dice() % 3000)}, turn, {DType::u8}), gpu);
  }
  live.clear();
  empty_cache(gpu);
  EXPECT_EQ(memory_reserved(gpu), 0);
}

TEST_F(GpuMemory, WhatAnotherStreamStillReadsIsNotHandedOut) {
  const cuda::Stream side;
  Tensor x = full({4}, 1.0, on_gpu);
  Tensor y;
  side.wait(cuda::Stream::current());
  {
    const cuda::StreamScope scope{side};
    y = x + 1;
  }
  x = {};
  EXPECT_EQ(sum(full({4}, 50.0, on_gpu)).item(), 200);
  side.synchronize();
  EXPECT_THAT(y.to_vector(), testing::Each(2));
}

TEST_F(GpuMemory, AFullGpuGivesUpItsCacheBeforeItFails) {
  std::vector<Tensor> blocks;
  const auto fill_the_gpu = [&] {
    while (true) blocks.push_back(block_of(32 * mebibyte));
  };
  EXPECT_ERROR(fill_the_gpu(), "empty: cuda:0 is out of memory: asked for 33554432 bytes");
  const std::int64_t half = memory_allocated(gpu) / 2;
  blocks.clear();
  EXPECT_EQ(block_of(half).nbytes(), half);
  EXPECT_EQ(memory_reserved(gpu), half);
}

TEST_F(GpuMemory, RunningOutSaysWhatHoldsTheMemoryAndIsRecorded) {
  const Tensor weight = ones({100}, on_gpu).set_requires_grad();
  const Tensor batch = ones({10}, on_gpu);
  batch.declare_role(MemoryRole::input);
  const auto ask_too_much = [] {
    EXPECT_ERROR(block_of(std::int64_t{1} << 50),
                 "empty: cuda:0 is out of memory: asked for 1125899906842624 bytes with 2097152 "
                 "reserved and 440 in use: parameter 400, input 40");
  };
  EXPECT_THAT(record_and_query(ask_too_much,
                               "SELECT device || ' ' || bytes FROM memory_events "
                               "WHERE action = 'out-of-memory'"),
              ElementsAre("cuda:0 1125899906842624"));
  EXPECT_EQ(sum(weight).item(), 100);
}

}  // namespace
}  // namespace stepscope
