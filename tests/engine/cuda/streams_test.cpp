// Copies, streams and events. The rig runs only what something waits for, so there a missing wait
// always gives a wrong value.
#include "engine/cuda/runtime/architectures.h"
#include "tests/engine/cuda/on_gpu.h"

namespace stepscope {
namespace {

using testing::ElementsAre;
using Transfers = OnGpu;
using Streams = OnGpu;

TEST_F(Transfers, KeepEveryDtypeAndStride) {
  const Tensor values = reshape(arange(24), {2, 3, 4});
  const auto views_of = [](const Tensor& x) {
    return std::vector{x,    transpose(x, 0, 2),      slice(x, 2, 1, 4, 2),
                       x[1], expand(x[0][1], {3, 4}), slice(x, 0, 0, 0)};
  };
  for (const DType dtype :
       {DType::f32, DType::bf16, DType::f16, DType::i64, DType::u8, DType::boolean}) {
    const std::vector<Tensor> here = views_of(to(values, dtype));
    const std::vector<Tensor> there = views_of(to(here.front(), gpu));
    for (std::size_t index = 0; index < here.size(); ++index) {
      EXPECT_EQ(there[index].to_vector(), here[index].to_vector());
      EXPECT_EQ(to(here[index], gpu).to_vector(), here[index].to_vector());
      EXPECT_EQ(to(here[index], gpu, {.non_blocking = true}).to_vector(), here[index].to_vector());
    }
  }
}

TEST_F(Transfers, CopyIntoAViewOnEitherSide) {
  const Tensor matrix = zeros({2, 2}, on_gpu);
  copy_(select(matrix, 1, 1), tensor({1, 2}));
  const Tensor host = zeros({2, 2}, {DType::i64});
  copy_(transpose(host, 0, 1), matrix);
  EXPECT_THAT(host.to_vector(), ElementsAre(0, 0, 1, 2));
}

TEST_F(Transfers, AnOrdinarySourceMayChangeAsSoonAsTheCallReturns) {
  const Tensor source = ones({3});
  const Tensor sent = to(source, gpu, {.non_blocking = true});
  fill_(source, 9);
  EXPECT_THAT(sent.to_vector(), ElementsAre(1, 1, 1));
}

TEST_F(Transfers, PinnedMemoryIsReusedOnlyAfterItsCopy) {
  empty_cache();
  const std::byte* first = nullptr;
  std::vector<Tensor> sent;
  for (int value = 0; value < 3; ++value) {
    const Tensor pinned = cuda::pin(full({2}, value));
    EXPECT_TRUE(pinned.is_pinned());
    if (value == 0) first = pinned.bytes().data();
    sent.push_back(to(pinned, gpu, {.non_blocking = true}));
  }
  EXPECT_THAT(cat(sent, 0).to_vector(), ElementsAre(0, 0, 1, 1, 2, 2));
  EXPECT_EQ(cuda::pin(zeros({2})).bytes().data(), first);
}

TEST_F(Transfers, AResultComesBackWithoutAWait) {
  const Tensor result = to(full({2}, 7.0, on_gpu), Device::cpu(), {.non_blocking = true});
  EXPECT_TRUE(result.is_pinned());
  cuda::Event{}.synchronize();
  EXPECT_THAT(result.to_vector(), ElementsAre(7, 7));
}

TEST_F(Transfers, NothingMovesUnasked) {
  const Tensor x = ones({2}, on_gpu);
  EXPECT_ERROR(x + ones({2}), "add: the tensors are on cuda:0 and on cpu");
  EXPECT_ERROR(x.bytes(), "bytes: needs a contiguous tensor on the cpu");
  EXPECT_ERROR(to(x, Device::cuda(99)), "to: cuda:99 is not available: this process sees");
}

TEST_F(Transfers, JoinTwoGpusInBothPasses) {
  if (cuda::device_count() < 2) GTEST_SKIP() << "needs a GPU beside the first";
  const Tensor x = tensor({1, 2}, {2}, on_gpu).set_requires_grad();
  const cuda::StreamScope scope{cuda::Stream{Device::cuda(1)}};
  const Tensor y = square(to(x * 3, Device::cuda(1)));
  EXPECT_EQ(y.device(), Device::cuda(1));
  sum(y).backward();
  EXPECT_THAT(x.grad().to_vector(), ElementsAre(18, 36));
}

TEST_F(Streams, AScopeChangesTheCurrentStreamUntilItEnds) {
  const cuda::Stream outer = cuda::Stream::current();
  const cuda::Stream side;
  EXPECT_EQ(outer.native_handle(), nullptr);
  EXPECT_NE(side, cuda::Stream{});
  {
    const cuda::StreamScope scope{side};
    EXPECT_EQ(cuda::Stream::current(), side);
  }
  EXPECT_EQ(cuda::Stream::current(), outer);
}

TEST_F(Streams, WaitForStreamsAndEvents) {
  const cuda::Stream side;
  const Tensor x = full({2}, 3.0, on_gpu);
  side.wait(cuda::Stream::current());
  {
    const cuda::StreamScope scope{side};
    x *= 2;
  }
  cuda::Stream::current().wait(cuda::Event{side});
  EXPECT_THAT((x + 1).to_vector(), ElementsAre(7, 7));
  side.synchronize();
  EXPECT_TRUE(side.is_idle());
}

TEST_F(Streams, EventsWithTimingMeasureTheGpu) {
  const cuda::Event start{cuda::Stream::current(), {.timing = true}};
  sum(ones({1000}, on_gpu));
  const cuda::Event end{cuda::Stream::current(), {.timing = true}};
  EXPECT_GT(end.milliseconds_since(start), 0);
  EXPECT_TRUE(end.is_done());
  EXPECT_ERROR(cuda::Event{}.milliseconds_since(start), "Event::milliseconds_since: both events");
}

TEST_F(Streams, ABadIndexIsReportedByTheNextWaitAndOnlyOnce) {
  gather(ones({3}, on_gpu), 0, full({1}, 7, on_gpu));
  EXPECT_THAT([] { cuda::synchronize(); },
              testing::ThrowsMessage<std::out_of_range>(
                  "synchronize: in an earlier operator on cuda:0, index 7 is out of range for dim "
                  "0 of size 3"));
  EXPECT_EQ(sum(ones({3}, on_gpu)).item(), 3);
}

TEST(Architectures, MachineCodeServesItsMajorVersionAndPtxAllLaterOnes) {
  using engine::cuda::Fit;
  constexpr std::array built{80, 90, 100};
  EXPECT_EQ(engine::cuda::fit_of(75, built), Fit::none);
  EXPECT_EQ(engine::cuda::fit_of(89, built), Fit::machine_code);
  EXPECT_EQ(engine::cuda::fit_of(120, built), Fit::compiled_by_driver);
  EXPECT_EQ(engine::cuda::fit_of(80, std::array{86, 100}), Fit::none);
}

}  // namespace
}  // namespace stepscope
