// The plan is held against a simulator of one host and one GPU, which knows nothing of the replay.
#include <random>
#include <set>

#include "outline/outline.h"
#include "tests/analyzer/gpu_fixture.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;
using Cures = std::set<std::string>;

// Times are in microseconds. Each fault may be absent.
struct Loop {
  explicit Loop(unsigned seed) {
    std::mt19937 random{seed};
    const auto between = [&](int least, int most) {
      return least + static_cast<int>(random() % (most - least + 1));
    };
    const auto perhaps = [&](int least, int most) { return between(0, 1) * between(least, most); };
    kernels = between(20, 80);
    launch_us = between(10, 150);
    kernel_us = between(20, 300);
    conversion_us = perhaps(20, 300);
    batch_us = perhaps(1000, 12'000);
    logging_us = perhaps(1500, 12'000);
    collection_us = perhaps(2000, 20'000);
    syncs = between(0, 1) == 1;
  }

  int kernels, launch_us, kernel_us, conversion_us, batch_us, logging_us, collection_us;
  bool syncs;
};

class Simulator {
 public:
  static constexpr int steps = 12;

  Simulator(const Loop& loop, Cures cures) : loop_{loop}, cures_{std::move(cures)} {
    job_.catalog.devices[job_.gpu].name = "NVIDIA A100-SXM4-40GB";
    job_.catalog.devices[job_.gpu].capability = 80;
    std::int64_t first_done_us = 0;
    for (int step = 0; step < steps; ++step) {
      const std::int64_t start_us = host_us_;
      run_step(step);
      job_.step(10 + step, start_us * us, host_us_ * us);
      if (step == 1) first_done_us = std::max(host_us_, gpu_us_);
    }
    step_ns = (std::max(host_us_, gpu_us_) - first_done_us) * us / (steps - 2);
  }

  Report report() && { return analyze(std::move(builder_).finish()); }

  std::int64_t step_ns = 0;

 private:
  bool has(const char* fault) const { return !cures_.contains(fault); }

  void work(std::string_view name, Kind kind, Role role, std::int64_t duration_us) {
    if (duration_us <= 0) return;
    job_.sink.add(trace::Span{.start_ns = host_us_ * us,
                              .duration_ns = duration_us * us,
                              .thread = job_.thread,
                              .site = job_.site(name, kind, role)});
    host_us_ += duration_us;
  }

  void launch(std::string_view kernel, std::int64_t duration_us, std::int64_t cost_us) {
    job_.launch((host_us_ + cost_us - 1) * us, ++correlation_);
    work("aten::work", Kind::op, Role::none, cost_us);
    gpu_us_ = std::max(gpu_us_, host_us_ + 3) + duration_us;
    job_.on_gpu(kernel, (gpu_us_ - duration_us) * us, gpu_us_ * us,
                {.stream = 7, .correlation = correlation_});
  }

  void wait_for_gpu(std::int64_t until_us) {
    work("cudaStreamSynchronize", Kind::runtime, Role::sync,
         std::max<std::int64_t>(until_us - host_us_, 0) + 3);
  }

  void run_step(int step) {
    work("fetch", Kind::range, Role::loader_work, has("input-bound") ? loop_.batch_us : 0);
    for (int at = 0; at < loop_.kernels; ++at) {
      launch("sm80_xmma_gemm_bf16bf16", loop_.kernel_us, has("launch-bound") ? loop_.launch_us : 2);
      // A conversion is launched from inside its convolution, and costs the host only that call.
      if (loop_.conversion_us > 0 && at % 2 == 0 && has("layout-conversion"))
        launch("void cudnn::ops::nchwToNhwcKernel<float>", loop_.conversion_us, 2);
    }
    if (loop_.syncs && has("host-sync")) wait_for_gpu(gpu_us_);
    work("log_metrics", Kind::range, Role::none, has("host-code") ? loop_.logging_us : 0);
    if (step % 2 == 1 && has("garbage-collection"))
      work("Python GC", Kind::range, Role::garbage_collection, loop_.collection_us);
  }

  const Loop& loop_;
  Cures cures_;
  trace::ModelBuilder builder_;
  test::TraceSketch job_{builder_, {.framework = "pytorch"}};
  std::int64_t host_us_ = 0;
  std::int64_t gpu_us_ = 0;
  std::int64_t correlation_ = 0;
};

TEST(Plan, WhoeverMakesTheFirstStagesGetsWhatTheyPromise) {
  int stages = 0;
  int joint_stages = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Loop loop{seed};
    const Report report = Simulator{loop, {}}.report();
    Cures cures;
    std::int64_t previous_ns = INT64_MAX;
    for (const Plan::Stage& stage : report.plan.stages) {
      cures.insert(stage.rules.begin(), stage.rules.end());
      const std::int64_t true_ns = Simulator{loop, cures}.step_ns;
      EXPECT_NEAR(stage.step_ns, true_ns, 0.1 * static_cast<double>(true_ns))
          << "seed " << seed << ": " << testing::PrintToString(cures);
      EXPECT_LE(stage.saving_ns, previous_ns) << "seed " << seed;
      previous_ns = stage.saving_ns;
      std::int64_t credited_ns = 0;
      for (const Finding& finding : report.findings) {
        if (std::ranges::count(stage.rules, finding.rule) > 0)
          credited_ns += finding.saving_ns_per_step.value_or(0);
      }
      EXPECT_NEAR(credited_ns, stage.saving_ns, 10) << "seed " << seed;
      ++stages;
      joint_stages += stage.rules.size() > 1;
    }
  }
  EXPECT_GT(stages, 200);
  EXPECT_GT(joint_stages, 10);
}

TEST_F(GpuAnalysis, LittleEvidenceIsNotCalledNoFindings) {
  kernel("work", 0, {1, 5000});
  EXPECT_THAT(result().findings, testing::IsEmpty());
  EXPECT_THAT(outline::findings_heading(result()),
              testing::HasSubstr("checks lack their evidence"));
}

}  // namespace
}  // namespace stepscope::analyzer
