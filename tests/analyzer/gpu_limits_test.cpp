// The roofline, the queues and the rules about tensor cores. Each answer is worked out on paper.
#include "dialects/gpu/peaks.h"
#include "tests/analyzer/gpu_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using trace::Precision;
using trace::Role;

constexpr std::string_view fp32_kernel = "ampere_sgemm_128x64_nn";
constexpr std::string_view tf32_kernel = "sm80_xmma_gemm_f32f32_tf32f32_f32_nn";
constexpr std::string_view bf16_kernel = "ampere_bf16_s16816gemm_bf16_128x128_nn";

class Matmuls : public GpuAnalysis {
 protected:
  // Each step of 10 ms is one kernel, which the host waits for.
  void run(std::string_view name, const Cost& cost) {
    steps_of(10'000, [&](std::int64_t at) {
      op("mm", Role::matmul, {at, at + 5}, cost);
      kernel(name, at + 1, {at + 2, at + 10'000});
      call("cudaStreamSynchronize", {at + 6, at + 10'000});
    });
  }
  const Roofline& roofline() { return result().ranks.at(0).roofline; }
};

TEST(GpuPeaks, KnowsAModelByTheWholeWordsOfItsName) {
  const auto bandwidth = [](std::string name, std::int64_t gib = 0) {
    const auto peaks = peaks_of({.name = std::move(name), .memory_bytes = gib << 30});
    return peaks ? peaks->gigabytes_per_s : 0;
  };
  EXPECT_EQ(bandwidth("NVIDIA A10"), 600);
  EXPECT_EQ(bandwidth("NVIDIA A100 80GB PCIe"), 1935);
  EXPECT_EQ(bandwidth("NVIDIA A100-PG509-200", 39), 1555);
  EXPECT_EQ(bandwidth("NVIDIA A100-PG509-210", 79), 2039);
  EXPECT_EQ(bandwidth("NVIDIA A100-SXM4-40GB MIG 1g.5gb"), 0);
  EXPECT_EQ(bandwidth("NVIDIA GeForce RTX 4090 Laptop GPU"), 0);
  EXPECT_EQ(bandwidth("NVIDIA RTX A1000"), 0);
  EXPECT_EQ(bandwidth(""), 0);
}

TEST_F(Matmuls, AreHeldAgainstThePeakOfTheirKernelsPrecision) {
  run(tf32_kernel, {.shapes = "[[8,8],[8,8]]", .flops = 780'000'000'000, .bytes = 1'000'000});
  const Roofline::Point& point = roofline().points.at(0);
  EXPECT_EQ(point.precision, Precision::tf32);
  EXPECT_NEAR(*point.flops_per_s(), 78e12, 1e11);
  EXPECT_NEAR(*point.share_of_limit, 0.5, 0.001);
  EXPECT_FALSE(point.is_memory_bound);
  EXPECT_NEAR(*roofline().utilization, 0.5, 0.001);
}

TEST_F(Matmuls, WithFewFlopsAByteAreHeldAgainstTheBandwidth) {
  run(tf32_kernel, {.flops = 1'000'000, .bytes = 3'110'000'000});
  EXPECT_NEAR(*roofline().points.at(0).share_of_limit, 0.2, 0.001);
  EXPECT_TRUE(roofline().points.at(0).is_memory_bound);
}

TEST_F(Matmuls, OnAnUnknownGpuHaveARateButNoShareAndADoubtfulSaving) {
  use_gpu("NVIDIA Z1", 80);
  run(fp32_kernel, {.flops = 10'000'000'000, .bytes = 1000});
  EXPECT_NEAR(*roofline().flops_per_s, 1e12, 1e9);
  EXPECT_FALSE(roofline().utilization);
  EXPECT_FALSE(roofline().points.at(0).share_of_limit);
  EXPECT_THAT(finding_of("fp32-matmul").saving_alone_ns_per_step, is_about_us(8329));
  EXPECT_TRUE(finding_of("fp32-matmul").doubt);
}

TEST_F(Matmuls, InAnUnknownPrecisionHaveNoShare) {
  run("my_gemm", {.flops = 1000, .bytes = 1000});
  EXPECT_FALSE(roofline().points.at(0).share_of_limit);
  EXPECT_FALSE(roofline().utilization);
}

TEST_F(Matmuls, OnACpuCountOnceHoweverTheyNest) {
  job.catalog.devices[job.gpu].type = "cpu";
  steps_of(1000, [&](std::int64_t at) {
    op("outer", Role::matmul, {at, at + 500}, {.flops = 1'000'000, .bytes = 100});
    op("inner", Role::matmul, {at + 1, at + 400}, {.flops = 1'000'000, .bytes = 100});
  });
  ASSERT_EQ(roofline().points.size(), 1);
  EXPECT_DOUBLE_EQ(*roofline().points[0].flops_per_s(), 2e9);
  EXPECT_NEAR(*roofline().flops_per_s, 1e9, 1e6);
  EXPECT_FALSE(roofline().utilization);
}

TEST_F(Matmuls, OnAGpuThatWasNotTracedHaveNoRate) {
  op("mm", Role::matmul, {0, 5}, {.flops = 1'000'000'000, .bytes = 100});
  EXPECT_TRUE(roofline().points.empty());
}

// 156 / 19.5 at 60% is 4.8 times as fast. In 16 bits they would take half of what is left.
// They reach 19 TFLOP/s now, and then 60% of 156 and of 312.
TEST_F(Matmuls, InFp32GainFromTf32AndThenFromMixedPrecision) {
  run(fp32_kernel, {.flops = 190'000'000'000, .bytes = 1'000'000});
  EXPECT_THAT(finding_of("fp32-matmul").saving_alone_ns_per_step, is_about_us(7965));
  EXPECT_THAT(finding_of("mixed-precision-unused").saving_alone_ns_per_step, is_about_us(8980));
  EXPECT_THAT(finding_of("mixed-precision-unused").fix, HasSubstr("bfloat16"));
}

// The bytes take 8 ms at 80% of 1555 GB/s.
TEST_F(Matmuls, GainNoMoreThanMemoryAllows) {
  run(fp32_kernel, {.flops = 1000, .bytes = 9'952'000'000});
  EXPECT_THAT(finding_of("fp32-matmul").saving_alone_ns_per_step, is_about_us(2000));
}

TEST_F(Matmuls, WithoutShapesGainAtMostSixTimes) {
  job.catalog.sources[job.source].framework = "stepscope";
  run(fp32_kernel, {});
  EXPECT_THAT(finding_of("fp32-matmul").saving_alone_ns_per_step, is_about_us(8329));
  EXPECT_THAT(finding_of("fp32-matmul").fix, HasSubstr("set_matmul_precision(Matmul"));
  EXPECT_FALSE(roofline().flops_per_s);
}

TEST_F(Matmuls, OnAV100AreToldToUseFp16) {
  use_gpu("Tesla V100-SXM2-32GB", 70);
  run("volta_sgemm_128x64_nn", {});
  EXPECT_THAT(finding_of("mixed-precision-unused").fix, HasSubstr("GradScaler"));
}

TEST_F(Matmuls, NeedNoMixedPrecisionWithoutTensorCores) {
  use_gpu("Tesla P100-PCIE-16GB", 60);
  run("maxwell_sgemm_128x64_nn", {});
  EXPECT_EQ(status_of("mixed-precision-unused"), Status::clean);
}

// Its FLOPs take 7 ms at 60% of 312 TFLOP/s.
TEST_F(Matmuls, WithAnOddSizeAreMisaligned) {
  run(bf16_kernel, {"[[50257],[64,768],[768,50257]]", R"(["bf16"])", 1'310'400'000'000, 1000});
  EXPECT_THAT(finding_of("misaligned-matmul").fix, HasSubstr("50257"));
  EXPECT_THAT(finding_of("misaligned-matmul").saving_ns_per_step, is_about_us(3000));
  EXPECT_EQ(status_of("mixed-precision-unused"), Status::clean);
}

TEST_F(Matmuls, AreAlignedIfTheirStackedRowsAre) {
  run(bf16_kernel, {"[[4,6,64],[128,64],[128]]", R"(["bf16"])", 1000, 1000});
  EXPECT_EQ(status_of("misaligned-matmul"), Status::clean);
}

TEST_F(Matmuls, NeedNoAlignmentInFp32) {
  run(fp32_kernel, {.shapes = "[[7,7],[7,7]]", .flops = 1000, .bytes = 1000});
  EXPECT_EQ(status_of("misaligned-matmul"), Status::clean);
}

TEST_F(Matmuls, WithoutShapesAreNotCheckedForAlignment) {
  run(bf16_kernel, {});
  EXPECT_EQ(status_of("misaligned-matmul"), Status::not_checked);
}

TEST_F(GpuAnalysis, MeasuresDelayAndDepthDespiteAKernelBeforeItsLaunch) {
  kernel("early", 10, {8, 100});
  kernel("second", 20, {100, 200});
  kernel("third", 30, {200, 300});
  const StreamQueue& queue = result().ranks.at(0).streams.at(0);
  EXPECT_EQ(queue.early_starts, 1);
  EXPECT_EQ(queue.median_delay_ns, 79 * us);
  EXPECT_EQ(queue.p95_delay_ns, 169 * us);
  EXPECT_EQ(queue.median_depth, 1);
  EXPECT_EQ(queue.max_depth, 2);
}

TEST_F(GpuAnalysis, FlagsAKernelThatCoversItsSuccessorsAndDoesNotRankIt) {
  kernel(fp32_kernel, 0, {10, 9000});
  kernel("second", 20, {100, 200});
  kernel("third", 30, {200, 250});
  EXPECT_EQ(result().health.issues.at(0).code(), trace::HealthCode::impossible_time);
  EXPECT_EQ(result().ranks.at(0).kernels.at(0).name, "second");
  EXPECT_EQ(status_of("fp32-matmul"), Status::clean);
  EXPECT_EQ(result().totals.kernel_ns, 9140 * us);
  EXPECT_EQ(result().ranks.at(0).devices.at(0).busy_ns, 8990 * us);
}

}  // namespace
}  // namespace stepscope::analyzer
