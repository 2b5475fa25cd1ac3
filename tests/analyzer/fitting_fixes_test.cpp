// Each fix fits the job that it is given for.
#include "tests/analyzer/gpu_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using testing::Not;
using trace::Kind;
using trace::Role;

class FittingFixes : public GpuAnalysis {
 protected:
  // A wait of 4 ms, after which the GPU idles for 3 ms.
  void wait_in(std::string_view name, auto add_more) {
    steps_of(10'000, [&](std::int64_t at) {
      kernel("first", at, {at + 1, at + 4000});
      add_more(at);
      op(name, Role::none, {at + 9, at + 4001});
      call("cudaStreamSynchronize", {at + 10, at + 4000});
      kernel("second", at + 7000, {at + 7001, at + 10'000});
    });
  }
  void synchronize_after_each_step(auto add_more) {
    steps_of(10'000, [&](std::int64_t at) {
      add_more(at);
      kernel("work", at + 3000, {at + 3001, at + 9990});
      call("cudaDeviceSynchronize", {at + 3010, at + 9991});
    });
  }
  void launch_short_kernels(auto shapes_at) {
    steps_of(5000, [&](std::int64_t start) {
      for (std::int64_t at = start; at < start + 5000; at += 200) {
        op("aten::add", Role::elementwise, {at, at + 10}, {.shapes = shapes_at(start)});
        kernel("add", at + 1, {at + 3, at + 8});
      }
    });
  }
  const std::string& fix_of(std::string_view rule) { return finding_of(rule).fix; }
};

TEST_F(FittingFixes, TheUsersOwnItemIsReadLessOften) {
  wait_in("aten::item", [](std::int64_t) {});
  EXPECT_THAT(fix_of("host-sync"), AllOf(HasSubstr(".item()"), Not(HasSubstr("non_blocking"))));
}

TEST_F(FittingFixes, TheScalersItemIsKnownByItsTest) {
  wait_in("aten::item", [&](std::int64_t at) {
    op("aten::_amp_foreach_non_finite_check_and_unscale_", Role::none, {at + 2, at + 8});
  });
  EXPECT_THAT(fix_of("host-sync"), AllOf(HasSubstr("fused=True"), Not(HasSubstr(".item()"))));
}

TEST_F(FittingFixes, TheScalersItemIsKnownByItsFrame) {
  wait_in("aten::item", [&](std::int64_t at) {
    job.span("torch/amp/grad_scaler.py(300): step", (at + 8) * us, (at + 4002) * us, Kind::frame);
  });
  EXPECT_THAT(fix_of("host-sync"), HasSubstr("fused=True"));
}

TEST_F(FittingFixes, AnOptimizerOnTheHostNeedsItsWait) {
  wait_in("aten::copy_", [&](std::int64_t at) {
    op("Optimizer.step#CPUAdam.step", Role::optimizer_step, {at + 4010, at + 6990});
  });
  EXPECT_EQ(status_of("host-sync"), Status::clean);
}

TEST_F(FittingFixes, ABenchmarkKeepsItsClosingSync) {
  synchronize_after_each_step([](std::int64_t) {});
  EXPECT_EQ(status_of("host-sync"), Status::clean);
}

TEST_F(FittingFixes, ALoopOverDataDoesNot) {
  synchronize_after_each_step(
      [&](std::int64_t at) { op("next", Role::loader_work, {at, at + 2900}); });
  EXPECT_THAT(fix_of("host-sync"), HasSubstr("synchronize()"));
}

TEST_F(FittingFixes, SteadyShapesGetGraphs) {
  launch_short_kernels([](std::int64_t) { return "[[8]]"; });
  EXPECT_THAT(fix_of("launch-bound"), HasSubstr("torch.compile("));
}

TEST_F(FittingFixes, ChangingShapesAreFixedFirst) {
  launch_short_kernels([](std::int64_t at) { return "[[" + std::to_string(at + 1) + "]]"; });
  EXPECT_THAT(fix_of("launch-bound"),
              AllOf(HasSubstr("shapes"), Not(HasSubstr("reduce-overhead"))));
}

TEST_F(FittingFixes, CompiledCodeIsNotCompiledAgain) {
  job.span("Torch-Compiled Region: 0/0", 0, 20 * us, Kind::range);
  launch_short_kernels([](std::int64_t) { return "[[8]]"; });
  EXPECT_THAT(fix_of("launch-bound"),
              AllOf(HasSubstr("reduce-overhead"), Not(HasSubstr("torch.compile("))));
}

TEST_F(FittingFixes, ARecordingIsNotToldToCallTheProfiler) {
  job.catalog.sources[job.source].metadata["torch_version"] = "2.13";
  call("cudaMalloc", {0, 500});
  kernel("work", 600, {601, 700});
  for (const RuleStatus& rule : result().rules)
    EXPECT_THAT(rule.how_to_check, Not(HasSubstr("prof.step")));
}

// Seven passes of 1 ms over the tensors, of which a fused update would leave 7 in 17.5.
TEST_F(FittingFixes, ForeachOnAGpuIsFused) {
  steps_of(7010, [&](std::int64_t start) {
    op("Optimizer.step#Adam.step", Role::optimizer_step, {start, start + 9});
    for (std::int64_t at = 0; at < 7; ++at) {
      op("aten::_foreach_" + std::to_string(at), Role::none, {start + at + 1, start + at + 2});
      kernel("multi_tensor", start + at + 1, {start + 3 + at * 1000, start + 1003 + at * 1000});
    }
    call("cudaDeviceSynchronize", {start + 10, start + 7004});
  });
  EXPECT_THAT(fix_of("per-tensor-optimizer"), HasSubstr("fused=True"));
  EXPECT_THAT(finding_of("per-tensor-optimizer").saving_ns_per_step, is_about_us(4200));
}

}  // namespace
}  // namespace stepscope::analyzer
