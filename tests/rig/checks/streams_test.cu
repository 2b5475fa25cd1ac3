#include <atomic>
#include <thread>

#include "tests/rig/checks/support.h"
#include "tests/rig/observer.h"
#include "tests/rig/rig.h"

namespace stepscope::rig {
namespace {

using testing::IsNan;

// One stream writes 5, and then another adds what it finds to 0.
template <class Between>
float hand_over(cudaStream_t producer, cudaStream_t consumer, Between between) {
  float* value = on_device(1);
  float* sum = pinned(0);
  EXPECT_OK(launch(fill, {1, 1, producer}, value, 5));
  between();
  EXPECT_OK(launch(add, {1, 1, consumer}, value, sum));
  EXPECT_OK(cudaDeviceSynchronize());
  return *sum;
}

TEST(Streams, AMissingWaitGivesAWrongResult) {
  cudaStream_t one = new_stream();
  cudaStream_t other = new_stream();
  EXPECT_THAT(hand_over(one, other, [] {}), IsNan());
  EXPECT_EQ(hand_over(one, other, [&] { EXPECT_OK(cudaStreamWaitEvent(other, recorded(one))); }),
            5);
}

TEST(Streams, TheLegacyStreamOrdersOnlyBlockingOnes) {
  EXPECT_EQ(hand_over(nullptr, new_stream(cudaStreamDefault), [] {}), 5);
  EXPECT_EQ(hand_over(new_stream(cudaStreamDefault), nullptr, [] {}), 5);
  EXPECT_THAT(hand_over(nullptr, new_stream(), [] {}), IsNan());
  EXPECT_THAT(hand_over(new_stream(), nullptr, [] {}), IsNan());
}

TEST(Streams, PollingAnEventRunsWhatPrecedesItAndNoMore) {
  cudaStream_t stream = new_stream();
  float* value = pinned(0);
  EXPECT_OK(launch(fill, {1, 1, stream}, value, 1));
  cudaEvent_t event = recorded(stream);
  EXPECT_OK(launch(fill, {1, 1, stream}, value, 2));
  EXPECT_EQ(cudaEventQuery(event), cudaErrorNotReady);
  EXPECT_EQ(*value, 0);
  EXPECT_OK(cudaEventQuery(event));
  EXPECT_EQ(*value, 1);
}

TEST(Streams, WorkThatWaitsForAPeerLetsOtherThreadsIn) {
  std::atomic<bool> was_polled;
  std::atomic<bool> has_arrived;
  const auto ready = [&] { return was_polled = true, has_arrived.load(); };
  EXPECT_OK(enqueue(nullptr, {.name = "collective", .ready = ready}));
  const std::jthread peer{[&] {
    while (!was_polled) std::this_thread::yield();
    has_arrived = on_device(1) != nullptr;
  }};
  EXPECT_OK(cudaStreamSynchronize(nullptr));
  EXPECT_TRUE(has_arrived);
}

class Graphs : public testing::Test {
 protected:
  void begin(cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
    EXPECT_OK(cudaStreamBeginCapture(stream, mode));
  }
  cudaError_t end() { return cudaStreamEndCapture(stream, &graph); }
  void replay(int times) {
    cudaGraphExec_t executable = nullptr;
    EXPECT_OK(cudaGraphInstantiate(&executable, graph));
    EXPECT_OK(cudaGraphDestroy(graph));
    for (int time = 0; time < times; ++time) EXPECT_OK(cudaGraphLaunch(executable, stream));
    EXPECT_OK(cudaGraphExecDestroy(executable));
    EXPECT_OK(cudaStreamSynchronize(stream));
  }

  cudaStream_t stream = new_stream(cudaStreamDefault);
  cudaStream_t side = new_stream();
  cudaGraph_t graph = nullptr;
  float* value = on_device(1);
  float* sum = pinned(0);
};

TEST_F(Graphs, RunAtEachLaunchAndNotAtCapture) {
  begin();
  EXPECT_OK(cudaStreamWaitEvent(side, recorded(stream)));
  EXPECT_OK(launch(fill, {1, 1, side}, value, 5));
  EXPECT_OK(cudaStreamWaitEvent(stream, recorded(side)));
  EXPECT_OK(launch(add, {1, 1, stream}, value, sum));
  EXPECT_OK(end());
  replay(3);
  EXPECT_EQ(*sum, 15);
}

TEST_F(Graphs, AStreamMustRejoin) {
  begin();
  EXPECT_OK(cudaStreamWaitEvent(side, recorded(stream)));
  EXPECT_OK(launch(fill, {1, 1, side}, value, 5));
  EXPECT_EQ(end(), cudaErrorStreamCaptureUnjoined);
}

TEST_F(Graphs, IllegalCallsSpoilTheCapture) {
  cudaEvent_t outside = recorded(side);
  const auto expect_refused = [&](auto call, cudaError_t status) {
    begin();
    EXPECT_EQ(call(), status);
    EXPECT_EQ(launch(fill, {1, 1, stream}, value, 5), cudaErrorStreamCaptureInvalidated);
    EXPECT_EQ(end(), cudaErrorStreamCaptureInvalidated);
  };
  expect_refused([&] { return cudaStreamSynchronize(stream); }, cudaErrorStreamCaptureUnsupported);
  expect_refused(cudaDeviceSynchronize, cudaErrorStreamCaptureUnsupported);
  expect_refused([&] { return cudaFree(value); }, cudaErrorStreamCaptureUnsupported);
  expect_refused([&] { return cudaMemset(value, 0, 1); }, cudaErrorStreamCaptureImplicit);
  expect_refused([&] { return cudaEventQuery(recorded(stream)); }, cudaErrorCapturedEvent);
  expect_refused([&] { return cudaStreamWaitEvent(stream, outside); },
                 cudaErrorStreamCaptureIsolation);
  EXPECT_EQ(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal),
            cudaErrorStreamCaptureUnsupported);
}

TEST_F(Graphs, TheModeSaysWhoMayAllocate) {
  const auto allocate = [] {
    void* memory = nullptr;
    return cudaMalloc(&memory, 1);
  };
  begin(cudaStreamCaptureModeRelaxed);
  EXPECT_OK(allocate());
  EXPECT_OK(end());
  begin(cudaStreamCaptureModeThreadLocal);
  std::thread{[&] { EXPECT_OK(allocate()); }}.join();
  EXPECT_OK(end());
  begin(cudaStreamCaptureModeGlobal);
  std::thread{[&] { EXPECT_EQ(allocate(), cudaErrorStreamCaptureUnsupported); }}.join();
  EXPECT_EQ(end(), cudaErrorStreamCaptureInvalidated);
}

struct Log : Observer {
  std::uint64_t now_ns() override { return ++ticks; }
  void call_ended(const Call& call) override { calls.push_back(call); }
  void happened(const Activity& activity) override { activities.push_back(activity); }

  std::uint64_t ticks = 0;
  std::vector<Call> calls;
  std::vector<Activity> activities;
};

TEST_F(Graphs, TheObserverTiesANodeToTheGraphsLaunch) {
  begin();
  EXPECT_OK(launch(fill, {1, 1, stream}, value, 5));
  EXPECT_OK(end());
  Log log;
  observe(&log);
  replay(1);
  observe(nullptr);
  ASSERT_EQ(log.activities.size(), 2);
  const Activity& node = log.activities[0];
  const Call& call = log.calls.at(2);
  EXPECT_STREQ(node.name, "_ZN9stepscope3rig4fillEPff");
  EXPECT_STREQ(call.name, "cudaGraphLaunch");
  EXPECT_EQ(node.correlation, call.correlation);
  EXPECT_GT(node.start_ns, call.end_ns);
  EXPECT_NE(node.graph_node, 0);
  EXPECT_EQ(log.activities[1].kind, Activity::Kind::stream_sync);
}

}  // namespace
}  // namespace stepscope::rig
