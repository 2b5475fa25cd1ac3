#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;

class Fp32Matmul : public Analysis {
 protected:
  void use_gpu(std::string vendor, std::int64_t capability) {
    job.catalog.devices[job.gpu].vendor = std::move(vendor);
    job.catalog.devices[job.gpu].capability = capability;
  }

  // The kernel takes `percent` of kernel time.
  void run(std::string_view kernel, std::int64_t percent) {
    job.on_gpu(kernel, 100, 100 + percent, {.correlation = 1});
    job.on_gpu("other", 100 + percent, 200);
  }

  Status status() {
    const Report result = report();
    return std::ranges::find(result.rules, "fp32-matmul", &RuleStatus::rule)->status;
  }
  Finding found() {
    std::vector<Finding> findings = report().findings;
    std::erase_if(findings, [](const Finding& each) { return each.rule != "fp32-matmul"; });
    return findings.at(0);
  }
};

TEST_F(Fp32Matmul, FiresWithTheUsersLineAndTheFix) {
  use_gpu("nvidia", 80);
  const trace::Site frame{
      .kind = trace::Kind::frame, .file = job.catalog.intern("model.py"), .line = 41};
  builder.add(
      trace::Span{.duration_ns = 50, .thread = job.thread, .site = job.catalog.intern(frame)});
  job.span("aten::mm", 10, 20);
  job.launch(12, 1);
  run("ampere_sgemm_64x64_nn", 2);
  const Finding finding = found();
  EXPECT_EQ(finding.observed_ns, 2);
  EXPECT_EQ(finding.location, "model.py:41");
  EXPECT_THAT(finding.fix, HasSubstr("set_float32_matmul_precision"));
}

TEST_F(Fp32Matmul, DoesNotAskForASettingThatIsAlreadyOn) {
  use_gpu("nvidia", 90);
  run("ampere_sgemm_64x64_nn", 50);
  job.on_gpu("sm90_xmma_gemm_f32f32_tf32f32_f32_nn", 300, 310);
  EXPECT_THAT(found().fix, HasSubstr("Other matmuls use TF32"));
}

TEST_F(Fp32Matmul, IsCleanBelowItsThreshold) {
  use_gpu("nvidia", 80);
  run("ampere_sgemm_64x64_nn", 1);
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Fp32Matmul, IsCleanOnAV100) {
  use_gpu("nvidia", 70);
  run("volta_sgemm_64x64_nn", 90);
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Fp32Matmul, IsCleanOnAnAmdGpuThatOnlyItsKernelsGiveAway) {
  run("Cijk_Ailk_Bljk_SB_MT64x64x16", 90);
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Fp32Matmul, IsCleanOnACpu) {
  job.catalog.devices[job.gpu].type = "cpu";
  job.span("aten::mm", 0, 10);
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Fp32Matmul, KnowsAnUndeclaredGpuByItsKernels) {
  run("ampere_sgemm_64x64_nn", 90);
  EXPECT_EQ(status(), Status::finding);
}

TEST_F(Fp32Matmul, IsNotCheckedOnAnUnknownGpu) {
  run("void gemmSN_NN_kernel<float, 256>(int)", 90);
  EXPECT_EQ(status(), Status::not_checked);
}

TEST_F(Fp32Matmul, ARankWithoutKernelsOutweighsACleanOne) {
  use_gpu("nvidia", 80);
  run("other", 50);
  test::TraceSketch{builder, {.rank = 1}}.launch(0, 1);
  EXPECT_EQ(status(), Status::not_checked);
}

}  // namespace
}  // namespace stepscope::analyzer
