#include <cupti.h>
#include <gmock/gmock.h>

#include <array>
#include <string>

#include "tests/rig/rig.h"

namespace stepscope::rig {
namespace {

using testing::ElementsAre;

struct Received {
  std::vector<std::string> calls;
  std::vector<std::string> kernels;
  std::vector<std::uint32_t> call_correlations;
  std::vector<std::uint32_t> kernel_correlations;
};

Received received;
bool has_buffers = true;

void give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* record_limit) {
  *bytes = 4096;
  *record_limit = 0;
  *buffer = has_buffers ? new std::uint8_t[*bytes] : nullptr;
}

void take_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t bytes) {
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, bytes, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_RUNTIME) {
      const auto& call = *reinterpret_cast<CUpti_ActivityAPI*>(record);
      const char* name = "";
      cuptiGetCallbackName(CUPTI_CB_DOMAIN_RUNTIME_API, call.cbid, &name);
      received.calls.emplace_back(name);
      received.call_correlations.push_back(call.correlationId);
    } else {
      const auto& kernel = *reinterpret_cast<CUpti_ActivityKernel10*>(record);
      received.kernels.emplace_back(kernel.name);
      received.kernel_correlations.push_back(kernel.correlationId);
    }
  }
  delete[] buffer;
}

class Cupti : public testing::Test {
 protected:
  Cupti() {
    received = {};
    has_buffers = true;
    EXPECT_EQ(cuptiActivityRegisterCallbacks(give_buffer, take_buffer), CUPTI_SUCCESS);
    for (const auto kind : kinds) EXPECT_EQ(cuptiActivityEnable(kind), CUPTI_SUCCESS);
  }
  ~Cupti() override { stop(); }

  static void launch(const char* name) {
    EXPECT_EQ(enqueue(nullptr, {.name = name, .run = [] {}}), cudaSuccess);
  }

  static void stop() {
    for (const auto kind : kinds) cuptiActivityDisable(kind);
    cudaDeviceSynchronize();
    EXPECT_EQ(cuptiActivityFlushAll(0), CUPTI_SUCCESS);
  }

  static constexpr std::array kinds{CUPTI_ACTIVITY_KIND_RUNTIME,
                                    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
};

TEST_F(Cupti, KernelsComeOutOfOrderWithTheIdsOfTheirLaunches) {
  launch("first");
  launch("second");
  stop();
  launch("untraced");
  stop();
  ASSERT_THAT(received.calls, ElementsAre("cudaLaunchKernel_v7000", "cudaLaunchKernel_v7000"));
  EXPECT_THAT(received.kernels, ElementsAre("second", "first"));
  EXPECT_THAT(received.kernel_correlations,
              ElementsAre(received.call_correlations[1], received.call_correlations[0]));
}

TEST_F(Cupti, OnlyAForcedFlushTakesABufferWithAnUnfinishedKernel) {
  launch("finished");
  cudaDeviceSynchronize();
  launch("queued");
  cuptiActivityFlushAll(0);
  EXPECT_THAT(received.kernels, ElementsAre());
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  EXPECT_THAT(received.kernels, ElementsAre("finished"));
}

TEST_F(Cupti, EnablingAKindAgainResetsItsExceptions) {
  cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 0);
  launch("unseen");
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME);
  launch("seen");
  stop();
  EXPECT_EQ(received.calls.size(), 1U);
}

TEST_F(Cupti, CountsWhatItHadNoBufferFor) {
  has_buffers = false;
  launch("lost");
  stop();
  for (const std::size_t expected : {2, 0}) {
    std::size_t dropped = 1;
    cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
    EXPECT_EQ(dropped, expected);
  }
}

TEST_F(Cupti, HasOneSubscriber) {
  CUpti_SubscriberHandle subscriber = nullptr;
  ASSERT_EQ(cuptiSubscribe(&subscriber, nullptr, nullptr), CUPTI_SUCCESS);
  EXPECT_EQ(cuptiSubscribe(&subscriber, nullptr, nullptr),
            CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  EXPECT_EQ(cuptiUnsubscribe(subscriber), CUPTI_SUCCESS);
}

}  // namespace
}  // namespace stepscope::rig
