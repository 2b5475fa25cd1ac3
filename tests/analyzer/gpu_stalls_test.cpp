// The rules about what keeps a GPU waiting. Each answer is worked out on paper.
#include "tests/analyzer/gpu_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using trace::Role;

constexpr std::array stall_rules{"host-sync", "pageable-copy", "extra-device-copy", "launch-bound",
                                 "allocator-churn"};
constexpr std::int64_t twelve_mb = 12'000'000;

class Stalls : public GpuAnalysis {
 protected:
  // In each step of 10 ms: 3 ms of host work, a copy of 2 ms, and a kernel for the rest.
  void upload_after(std::string_view copy_name, auto prepare) {
    steps_of(10'000, [&](std::int64_t at) {
      prepare(at);
      op("to", Role::none, {at + 3000, at + 5000});
      call("cudaMemcpyAsync", {at + 3001, at + 5000});
      copy(copy_name, {at + 3002, at + 5000}, twelve_mb);
      kernel("work", at + 5001, {at + 5002, at + 10'000});
      call("cudaDeviceSynchronize", {at + 5010, at + 10'000});
    });
  }
  void upload_a_fill_of(std::int64_t bytes) {
    upload_after("Memcpy HtoD (Pageable -> Device)", [&](std::int64_t at) {
      op("ones", Role::fill, {at, at + 3000}, {.bytes = bytes});
    });
  }
  void call_in_steps(std::string_view name, std::int64_t from_us, std::int64_t to_us) {
    steps_of(10'000, [&](std::int64_t at) {
      if (at >= from_us && at < to_us) call(name, {at + 10, at + 60});
      kernel("work", at + 100, {at + 101, at + 10'000});
      call("cudaDeviceSynchronize", {at + 110, at + 10'000});
    });
  }
};

// Without the wait, the 3 ms of host work after it run beside the first kernel.
TEST_F(Stalls, ASyncCostsTheHostWorkThatFollowsIt) {
  steps_of(10'000, [&](std::int64_t at) {
    kernel("first", at, {at + 1, at + 4000});
    op("item", Role::none, {at + 9, at + 4001});
    call("cudaStreamSynchronize", {at + 10, at + 4000});
    kernel("second", at + 7000, {at + 7001, at + 10'000});
  });
  const Finding& finding = finding_of("host-sync");
  EXPECT_THAT(finding.summary, HasSubstr("after item"));
  EXPECT_THAT(finding.observed_ns, is_about_us(4 * 3000, 50));
  EXPECT_THAT(finding.saving_ns_per_step, is_about_us(3000));
}

TEST_F(Stalls, WaitingForTheStepBeforeIsClean) {
  steps_of(10'000, [&](std::int64_t at) {
    kernel("work", at, {at + 5000, at + 14'998});
    if (at > 0) call("cudaEventSynchronize", {at + 100, at + 4999});
  });
  for (const char* rule : stall_rules) EXPECT_EQ(status_of(rule), Status::clean) << rule;
}

TEST_F(Stalls, ASyncAfterTheLastLaunchIsClean) {
  kernel("work", 0, {1, 5000});
  call("cudaDeviceSynchronize", {10, 5000});
  op("report", Role::none, {5000, 9000});
  EXPECT_EQ(status_of("host-sync"), Status::clean);
}

// 12 MB take 0.5 ms at 24 GB/s.
TEST_F(Stalls, APageableCopyWouldRunAtThePinnedRate) {
  upload_after("Memcpy HtoD (Pageable -> Device)", [](std::int64_t) {});
  EXPECT_THAT(finding_of("pageable-copy").saving_ns_per_step, is_about_us(1500));
  EXPECT_EQ(status_of("extra-device-copy"), Status::clean);
}

TEST_F(Stalls, APinnedCopyIsClean) {
  upload_after("Memcpy HtoD (Pinned -> Device)", [](std::int64_t) {});
  EXPECT_EQ(status_of("pageable-copy"), Status::clean);
}

TEST_F(Stalls, APinnedCopyThatNothingOverlapsWantsASecondStream) {
  steps_of(10'000, [&](std::int64_t at) {
    call("cudaMemcpyAsync", {at, at + 2});
    copy("Memcpy HtoD (Pinned -> Device)", {at + 3, at + 4000}, 8 * twelve_mb);
    kernel("work", at + 10, {at + 4000, at + 9998});
    call("cudaDeviceSynchronize", {at + 20, at + 10'000});
  });
  EXPECT_THAT(finding_of("exposed-copy").fix, HasSubstr("second stream"));
  EXPECT_THAT(finding_of("exposed-copy").saving_alone_ns_per_step, is_about_us(4000));
}

TEST_F(Stalls, ACopyFromUntoldMemoryIsNotChecked) {
  upload_after("Memcpy HtoD (Host -> Device)", [](std::int64_t) {});
  EXPECT_EQ(status_of("pageable-copy"), Status::not_checked);
}

TEST_F(Stalls, AFillOnTheHostOwnsTheSavingOfItsCopy) {
  upload_a_fill_of(twelve_mb);
  EXPECT_THAT(finding_of("extra-device-copy").saving_ns_per_step, is_about_us(5000, 30));
  EXPECT_THAT(finding_of("pageable-copy").saving_ns_per_step, is_about_us(0));
}

TEST_F(Stalls, AFillOfAnotherSizeIsClean) {
  upload_a_fill_of(twelve_mb / 2);
  EXPECT_EQ(status_of("extra-device-copy"), Status::clean);
}

TEST_F(Stalls, AFillOfUnknownSizeIsNotChecked) {
  upload_a_fill_of(trace::absent);
  EXPECT_EQ(status_of("extra-device-copy"), Status::not_checked);
}

TEST_F(Stalls, AFillThatTheHostThenChangesIsClean) {
  upload_after("Memcpy HtoD (Pageable -> Device)", [&](std::int64_t at) {
    op("zeros", Role::fill, {at, at + 1000}, {.bytes = twelve_mb});
    op("copy_", Role::copy, {at + 1000, at + 2000}, {.bytes = 100});
  });
  EXPECT_EQ(status_of("extra-device-copy"), Status::clean);
}

// In a graph, the hundred kernels of a step would follow each other at 5 µs and a little.
TEST_F(Stalls, ShortKernelsAreLaunchBound) {
  steps_of(5000, [&](std::int64_t start) {
    for (std::int64_t at = start; at < start + 5000; at += 50) kernel("add", at, {at + 2, at + 7});
  });
  EXPECT_THAT(finding_of("launch-bound").saving_ns_per_step, is_about_us(4400, 110));
}

TEST_F(Stalls, GapsBetweenQueuedKernelsAreNotLaunchBound) {
  for (std::int64_t at = 0; at < 400; ++at) kernel("add", 2 * at, {900 + 7 * at, 905 + 7 * at});
  EXPECT_EQ(status_of("launch-bound"), Status::clean);
}

TEST_F(Stalls, AllocatingInEveryStepIsChurn) {
  call_in_steps("cudaMalloc", 0, 40'000);
  EXPECT_THAT(finding_of("allocator-churn").saving_ns_per_step, is_about_us(50, 5));
}

TEST_F(Stalls, OneQuickAllocationIsNoChurn) {
  call_in_steps("cudaMalloc", 20'000, 30'000);
  EXPECT_EQ(status_of("allocator-churn"), Status::clean);
}

TEST_F(Stalls, AStreamsPoolIsNoChurn) {
  call_in_steps("cudaMallocAsync", 0, 40'000);
  EXPECT_EQ(status_of("allocator-churn"), Status::clean);
}

TEST_F(Stalls, ChurnIsNotCheckedWithoutSteps) {
  call("cudaMalloc", {0, 500});
  kernel("work", 600, {601, 700});
  EXPECT_EQ(status_of("allocator-churn"), Status::not_checked);
}

TEST_F(Stalls, NoneIsCheckedWithoutKernels) {
  job.catalog.sources[job.source].framework = "stepscope";
  op("mm", Role::matmul, {0, 10});
  for (const char* rule : stall_rules) EXPECT_EQ(status_of(rule), Status::not_checked) << rule;
  EXPECT_THAT(result().rules, testing::Contains(testing::Field(&RuleStatus::how_to_check,
                                                               HasSubstr("stepscope doctor"))));
}

TEST_F(Stalls, AllAreCleanOnACpu) {
  job.catalog.devices[job.gpu].type = "cpu";
  op("mm", Role::matmul, {0, 10});
  for (const char* rule : stall_rules) EXPECT_EQ(status_of(rule), Status::clean) << rule;
}

}  // namespace
}  // namespace stepscope::analyzer
