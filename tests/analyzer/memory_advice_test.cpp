#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "analyzer/rules/echo.h"
#include "tests/analyzer/memory_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using testing::Not;
using trace::Category;

constexpr std::int64_t mib = 1 << 20;

// Steps of 1000 ns: the forward pass from 100, backward from 500, and the update at 800.
class MemoryAdvice : public Blocks {
 protected:
  void make(Category category, std::int64_t mibs, std::int64_t made, std::int64_t freed,
            std::string_view op = "aten::mul", std::uint32_t line = 1,
            const std::string& module = "") {
    if (made >= failure_ns) return;
    block(mibs * mib, start + made, freed == never || freed >= failure_ns ? never : start + freed,
          {.owner = site_at(op, "model.py", line),
           .module = job.catalog.intern(module),
           .category = category});
  }

  // Each of four layers has 4 MiB of weights, and saves 30 MiB beside its result of 2.
  void weights() {
    for (int layer = 0; layer < 4; ++layer) make(Category::parameter, 4, 0, never);
  }
  void layers(bool has_modules = true, std::string_view op = "aten::gelu") {
    for (int layer = 0; layer < 4; ++layer) {
      const std::string module = has_modules ? fmt::format("net.blocks.{}", layer) : "";
      const std::int64_t forward = 100 + 10 * layer;
      const std::int64_t backward = 630 - 10 * layer;
      make(Category::activation, 15, forward, backward + 3, "aten::bmm", 10, module);
      make(Category::activation, 15, forward + 1, backward + 2, op, 11, module);
      make(Category::activation, 2, forward + 2, backward + 1, "aten::bmm", 12, module);
      make(Category::gradient, 4, backward + 4, gradients_end);
    }
  }
  void loss() {
    make(Category::activation, 160, 200, 700, "aten::linear", 20);
    make(Category::activation, 160, 201, 503, "aten::cross_entropy_loss", 21);
    make(Category::autograd_detail, 160, 501, 504, "NllLossBackward0");
    make(Category::autograd_detail, 160, 502, 505, "LogSoftmaxBackward0");
  }
  void fail(std::int64_t mibs, std::int64_t reserved_bytes = trace::absent) {
    job.memory({.time_ns = start + failure_ns,
                .bytes = mibs * mib,
                .reserved_bytes = reserved_bytes,
                .owner = site_at("aten::bmm", "model.py", 10),
                .action = trace::MemoryAction::out_of_memory});
  }
  void operate(std::string_view name, trace::Role role, std::int64_t at,
               std::string_view shapes = "[]") {
    job.catalog.sources[job.source].framework = "pytorch";
    job.sink.add(trace::Span{
        .start_ns = at,
        .duration_ns = 2,
        .thread = job.thread,
        .site = job.site(name, trace::Kind::op, role),
        .arguments = job.catalog.intern(trace::Arguments{.shapes = job.catalog.intern(shapes)})});
  }
  void set_capacity(std::int64_t mibs) {
    job.host = job.gpu;
    job.catalog.devices[job.gpu].memory_bytes = mibs * mib;
  }

  void finish() {
    result = report();
    use = result.ranks.at(0).memory.at(0);
  }
  std::optional<MemoryOption> option(std::string_view name) const {
    const auto found = std::ranges::find(use.options, name, &MemoryOption::name);
    return found == use.options.end() ? std::nullopt : std::optional{*found};
  }
  MemoryOption offered(std::string_view name) const {
    return option(name).value_or(MemoryOption{});
  }
  Status status(std::string_view rule) const {
    return std::ranges::find(result.rules, rule, &RuleStatus::rule)->status;
  }

  // A GPU that works for a tenth of each step.
  void launch_little(trace::Role between = trace::Role::none) {
    set_capacity(2512);
    weights();
    for (; start < 4000; start += 1000) {
      job.step(start / 1000, start, start + 1000);
      layers();
      job.sink.add(trace::Span{.start_ns = start,
                               .duration_ns = 880,
                               .thread = job.thread,
                               .site = job.site("work", trace::Kind::op, between)});
      job.launch(start + 890, start);
      job.on_gpu("kernel", start + 895, start + 995, {.stream = 7, .correlation = start});
    }
    finish();
  }

  std::int64_t start = 0;
  std::int64_t failure_ns = 1 << 30;
  std::int64_t gradients_end = 900;
  Report result;
  MemoryUse use;
};

TEST_F(MemoryAdvice, CheckpointsKeepTheResultsAndOneLayer) {
  weights();
  layers();
  finish();
  EXPECT_EQ(offered("activation-checkpoints").peak_bytes, (16 + 3 * 4 + 30) * mib);
  EXPECT_THAT(offered("activation-checkpoints").fix, HasSubstr("net.blocks.*"));
  EXPECT_FALSE(option("fused-attention") || option("fused-loss") || option("no-grad") ||
               option("sharded-optimizer"));
  EXPECT_EQ(status("memory-peak"), Status::clean);
}

TEST_F(MemoryAdvice, FindsLayersWithoutModules) {
  weights();
  layers(false);
  finish();
  EXPECT_THAT(offered("activation-checkpoints").fix, HasSubstr("4 layers"));
}

TEST_F(MemoryAdvice, SeesAPeakThatMovesToTheUpdate) {
  weights();
  layers();
  make(Category::optimizer_state, 32, 0, never);
  make(Category::temporary, 100, 800, 810);
  finish();
  EXPECT_EQ(use.peak.total_bytes, (16 + 32 + 128) * mib);
  EXPECT_EQ(offered("activation-checkpoints").peak_bytes, (16 + 32 + 16 + 100) * mib);
}

TEST_F(MemoryAdvice, FusedAttentionStoresNoScores) {
  weights();
  layers(true, "aten::softmax");
  finish();
  EXPECT_EQ(offered("fused-attention").peak_bytes, (16 + 16) * mib);
}

TEST_F(MemoryAdvice, AFullDeviceGetsTheCheapCureOfItsLoss) {
  set_capacity(900);
  weights();
  layers();
  loss();
  finish();
  EXPECT_EQ(offered("fused-loss").peak_bytes, (16 + 128 + 4 * 10) * mib);
  const Finding& finding = result.findings.at(0);
  EXPECT_EQ(finding.rule, "memory-peak");
  EXPECT_EQ(finding.location, "model.py:21");
  EXPECT_EQ(finding.saving_bytes, 600 * mib);
}

TEST_F(MemoryAdvice, AMicroBatchKeepsItsGradients) {
  weights();
  layers();
  finish();
  EXPECT_EQ(offered("micro-batch").peak_bytes, (16 + 16 + 64) * mib);
}

TEST_F(MemoryAdvice, ADataSetDoesNotShrinkWithTheBatch) {
  job.step(0, 0, 1000);
  job.step(1, 1000, 2000);
  weights();
  make(Category::input, 50, 0, never);
  for (; start < 2000; start += 1000) {
    operate("aten::linear", trace::Role::matmul, start + 105, "[[256,784],[1024,784]]");
    layers();
  }
  finish();
  EXPECT_EQ(offered("micro-batch").peak_bytes, (50 + 16 + 16 + 64) * mib);
}

TEST_F(MemoryAdvice, ALengthIsNoBatch) {
  job.step(0, 0, 1000);
  weights();
  operate("aten::linear", trace::Role::matmul, 105, "[[128,8,64],[64,64]]");
  operate("aten::attention", trace::Role::attention, 115, "[[8,4,128,16]]");
  layers();
  finish();
  EXPECT_THAT(offered("micro-batch").fix, HasSubstr("half the batch"));
}

TEST_F(MemoryAdvice, AFailureWithoutAGraphIsNotCompletedAsTraining) {
  failure_ns = 120;
  weights();
  operate("aten::linear", trace::Role::matmul, 105, "[[256,784],[1024,784]]");
  layers();
  fail(15);
  finish();
  EXPECT_EQ(use.needed_bytes, (16 + 64 + 15) * mib);
}

TEST_F(MemoryAdvice, AnOptimizerWithoutAFusedFormGoesTensorByTensor) {
  weights();
  layers();
  operate("Optimizer.step#RMSprop.step", trace::Role::optimizer_step, 799);
  for (int at = 0; at < 10; ++at)
    make(Category::temporary, 30, 800 + at, 820, "aten::_foreach_sqrt");
  finish();
  EXPECT_THAT(offered("fused-optimizer").fix, HasSubstr("foreach=False"));
}

TEST_F(MemoryAdvice, NewStateCountsInTheNextStep) {
  weights();
  layers();
  make(Category::optimizer_state, 32, 800, never);
  finish();
  EXPECT_EQ(use.needed_bytes, use.peak.total_bytes + 32 * mib);
  EXPECT_NEAR(offered("8-bit-optimizer").saving_bytes, 24 * mib, mib / 4.0);
}

TEST_F(MemoryAdvice, GradientsNeedNotOutliveTheUpdate) {
  weights();
  gradients_end = 1300;
  for (; start < 3000; start += 1000) {
    job.step(start / 1000, start, start + 1000);
    layers();
  }
  finish();
  EXPECT_EQ(offered("early-zero-grad").saving_bytes, 16 * mib);
}

TEST_F(MemoryAdvice, AGraphWithoutBackwardIsNotNeeded) {
  for (int at = 0; at < 30; ++at) make(Category::activation, 10, 100 + at, 300);
  finish();
  EXPECT_EQ(offered("no-grad").peak_bytes, 30 * mib);
}

TEST_F(MemoryAdvice, AFailureInTheFirstPassIsTheVerdictOnTheWholeStep) {
  failure_ns = 120;
  weights();
  layers();
  fail(15);
  finish();
  // Two layers had run, and the weights show four.
  EXPECT_GE(use.needed_bytes, (16 + 128) * mib);
  const Finding& finding = result.findings.at(0);
  EXPECT_EQ(finding.rule, "memory-peak");
  EXPECT_TRUE(finding.stops_the_job);
  EXPECT_THAT(finding.fix, Not(HasSubstr("too much")));
}

TEST_F(MemoryAdvice, FragmentationLeadsWhereItCausedTheFailure) {
  failure_ns = 120;
  weights();
  layers();
  fail(15, 110 * mib);
  finish();
  EXPECT_EQ(result.findings.at(0).rule, "memory-fragmentation");
}

TEST_F(MemoryAdvice, ALeakLeadsWhereItCausedTheFailure) {
  weights();
  for (; start < 8000; start += 1000) {
    job.step(start / 1000, start, start + 1000);
    layers();
    make(Category::activation, 3, 300, never);
  }
  failure_ns = 0;
  fail(15);
  finish();
  EXPECT_EQ(result.findings.at(0).rule, "memory-leak");
  EXPECT_EQ(result.findings.at(1).rule, "memory-peak");
  EXPECT_THAT(result.findings.at(1).evidence, testing::Contains(testing::Key(explained_by_key)));
}

TEST_F(MemoryAdvice, AbsurdRequestsAreNoMatterOfTheBatch) {
  failure_ns = 50;
  weights();
  fail(1 << 20);
  finish();
  EXPECT_THAT(result.findings.at(0).fix, HasSubstr("Check its shape"));
  EXPECT_EQ(result.findings.at(0).location, "model.py:10");
}

TEST_F(MemoryAdvice, CuresAreJoinedWhereNoOneIsEnough) {
  weights();
  make(Category::optimizer_state, 320, 800, never);
  job.step(0, 0, 1000);
  layers();
  make(Category::activation, 100, 150, 550);
  start = 1000;
  failure_ns = 101;
  layers();
  fail(15);
  finish();
  ASSERT_FALSE(use.options.empty());
  for (const MemoryOption& each : use.options)
    EXPECT_EQ(each.is_advised, each.name.find(" + ") != std::string::npos) << each.name;

  EXPECT_THAT(result.findings.at(0).fix, Not(HasSubstr("too much")));
}

TEST_F(MemoryAdvice, InATraceTheWrappersRangesTellTheirMemory) {
  job.catalog.sources[job.source].categories = trace::Provenance::none;
  job.span("DistributedDataParallel.forward", 0, 100, trace::Kind::range);
  job.span("FSDP::all_gather (0)", 200, 300, trace::Kind::range);
  block(mib, 10, never);
  block(2 * mib, 210, 400);
  finish();
  EXPECT_EQ(use.peak.bytes[static_cast<std::size_t>(Category::gradient)], mib);
  EXPECT_EQ(use.peak.bytes[static_cast<std::size_t>(Category::parameter)], 2 * mib);
}

TEST_F(MemoryAdvice, ASmallBatchPromisesNoShorterStep) {
  launch_little();
  EXPECT_NEAR(use.batch_factor.value_or(0), (1900 - 16) / 128.0, 0.01);
  const auto finding = std::ranges::find(result.findings, "small-batch", &Finding::rule);
  ASSERT_NE(finding, result.findings.end());
  EXPECT_FALSE(finding->saving_ns || finding->saving_ns_per_step);
  EXPECT_THAT(finding->fix, HasSubstr("14.7 times fits"));
}

TEST_F(MemoryAdvice, ALargerBatchIsNoCureForASlowLoader) {
  launch_little(trace::Role::loader_work);
  EXPECT_EQ(status("small-batch"), Status::clean);
}

}  // namespace
}  // namespace stepscope::analyzer
