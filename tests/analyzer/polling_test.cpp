#include "tests/analyzer/gpu_fixture.h"

namespace stepscope::analyzer {
namespace {

// Each step launches a kernel of 10 ms, does something on the host, and launches a short one.
class Polling : public GpuAnalysis {
 protected:
  std::int64_t host_us_on_path(auto&& meanwhile) {
    steps_of(11'000, [&](std::int64_t at) {
      kernel("notify", at, {at + 10, at + 10'000});
      const std::int64_t end = meanwhile(at);
      kernel("gemm", end + 5, {std::max(end + 15, at + 10'001), at + 10'990});
      call("cudaStreamSynchronize", {end + 10, at + 11'000});
    });
    return result().ranks.at(0).critical_path.host_ns / 4 / us;
  }
};

TEST_F(Polling, AHostThatSpinsOnMemoryIsWaiting) {
  EXPECT_LT(host_us_on_path([&](std::int64_t at) {
              op("dispatch", {}, {at + 5, at + 9'990});
              return at + 9'990;
            }),
            100);
}

TEST_F(Polling, AHostThatQueriesAnEventIsWaiting) {
  EXPECT_LT(host_us_on_path([&](std::int64_t at) {
              for (std::int64_t time = 100; time <= 10'100; time += 500)
                call("cudaEventQuery", {at + time, at + time + 2});
              return at + 10'102;
            }),
            300);
}

TEST_F(Polling, WorkThatOutlastsTheKernelIsWork) {
  EXPECT_GT(host_us_on_path([&](std::int64_t at) {
              op("decode", {}, {at + 5, at + 10'030});
              return at + 10'030;
            }),
            10'000);
}

}  // namespace
}  // namespace stepscope::analyzer
