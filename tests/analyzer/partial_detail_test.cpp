// Runs in which only some steps have detail.
#include "analyzer/metrics/steps/overhead.h"
#include "tests/analyzer/steps_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;

class PartialDetail : public Loop {
 protected:
  // Ends a step of which only the summary and the ranges were kept.
  void summarize(std::int64_t time_ms = 10, std::int64_t loader_ms = 0) {
    now_ms += time_ms;
    job.sink.add(trace::Step{.number = marks++,
                             .start_ns = marked_ms * ms,
                             .duration_ns = (now_ms - marked_ms) * ms,
                             .loader_wait_ns = loader_ms * ms,
                             .peak_bytes = peak_bytes,
                             .source = job.source,
                             .has_detail = false});
    marked_ms = now_ms;
  }
  void pass(int steps) {
    for (int step = 0; step < steps; ++step) summarize();
  }
  void window() { train_steps({10, 10, 10, 10}); }

  Finding finding(std::string_view rule) {
    result = report();
    const auto found = std::ranges::find(result.findings, rule, &Finding::rule);
    if (found == result.findings.end()) throw std::runtime_error{"the rule does not fire"};
    return *found;
  }

  Report result;
  std::int64_t peak_bytes = trace::absent;
};

TEST_F(PartialDetail, AGapIsNeitherIdleNorHostWork) {
  for (int round = 0; round < 2; ++round) {
    for (int step = 0; step < 4; ++step) {
      kernel("gemm", 10);
      sync();
      mark();
    }
    pass(100);
  }
  const RankReport rank = first_rank();
  EXPECT_EQ(rank.steady_steps, 8);
  EXPECT_EQ(rank.parts.steady_ns[Part::compute], 80 * ms);
  EXPECT_EQ(rank.parts.steady_ns[Part::other_host], 0);
  EXPECT_EQ(rank.devices.at(0).uncaptured_ns, 1000 * ms);
  EXPECT_NEAR(rank.job_path_ns, 80 * ms, ms);
}

TEST_F(PartialDetail, AStepKeptForItsSlownessSkewsNoShare) {
  window();
  pass(500);
  train_steps({1010});
  pass(491);
  window();
  const Finding slow = finding("slow-step");
  EXPECT_THAT(slow.summary, HasSubstr("1.00 s more in mm"));
  EXPECT_EQ(slow.saving_ns_per_step, 1 * ms);
  EXPECT_EQ(result.ranks.at(0).parts.steady_ns[Part::compute], 80 * ms);
}

TEST_F(PartialDetail, WhatDetailCostsMakesNoStepSlow) {
  for (int round = 0; round < 3; ++round) {
    pass(400);
    train_steps({100, 100});
  }
  result = report();
  EXPECT_THAT(result.findings, testing::IsEmpty());
  EXPECT_EQ(result.ranks.at(0).steady_steps, 6);
}

TEST_F(PartialDetail, ASummaryBlamesTheLoader) {
  window();
  pass(2000);
  summarize(110, 100);
  pass(2000);
  const Finding slow = finding("slow-step");
  EXPECT_THAT(slow.summary, HasSubstr("100 ms more in the wait for the loader"));
  EXPECT_THAT(slow.fix, HasSubstr("slow to load"));
}

TEST_F(PartialDetail, ASummaryBlamesACompile) {
  window();
  pass(2000);
  compile(trace::CompileAction::recompile, 90);
  summarize();
  pass(2000);
  EXPECT_THAT(finding("slow-step").summary, HasSubstr("90.0 ms more compiling augment"));
}

TEST_F(PartialDetail, TheRangesOfAStepWithoutDetailNameItsCause) {
  for (int step = 0; step < 4; ++step) {
    run("train", 10, trace::Kind::range);
    now_ms -= 10;
    train_steps({10});
  }
  pass(2000);
  run("train", 10, trace::Kind::range);
  run("checkpoint", 90, trace::Kind::range);
  summarize(0);
  pass(1000);
  EXPECT_THAT(finding("slow-step").summary,
              HasSubstr("90.0 ms more in checkpoint, which the median step does not run"));
}

TEST_F(PartialDetail, ALeakIsMeasuredByTheStepsThatPassed) {
  constexpr std::int64_t leaked_bytes = 1 << 20;
  for (const int gap : {0, 0, 0, 50, 0, 0, 700, 0, 0, 0, 0, 0}) {
    pass(gap);
    job.memory({.time_ns = now_ms * ms, .address = now_ms, .bytes = (gap + 1) * leaked_bytes});
    train_steps({10});
  }
  EXPECT_THAT(finding("memory-leak").summary, HasSubstr("gains 1.00 MiB a step"));
  EXPECT_EQ(result.ranks.at(0).memory.at(0).growth_bytes_per_step, leaked_bytes);
}

TEST_F(PartialDetail, SummariesShowALeakThatBeginsAfterTheDetail) {
  job.memory({.bytes = 1 << 20});
  window();
  for (int step = 1; step <= 100; ++step) {
    peak_bytes = step << 20;
    summarize();
  }
  EXPECT_THAT(finding("memory-leak").summary, HasSubstr("gains 1.00 MiB a step"));
}

TEST_F(PartialDetail, OneToothOfASawIsNoLeak) {
  for (int step = 0; step < 80; ++step) {
    peak_bytes = (step % 8 + 1) << 20;
    if (step < 8) job.memory({.time_ns = now_ms * ms, .address = step, .bytes = 1 << 20});
    step < 8 ? train_steps({10}) : summarize();
  }
  EXPECT_THAT(report().findings, testing::IsEmpty());
}

TEST_F(PartialDetail, SummariesShowWaitsForDataThatTheDetailMissed) {
  job.catalog.devices[job.gpu].type = "cpu";
  window();
  for (int step = 0; step < 96; ++step) step % 8 == 7 ? summarize(110, 100) : summarize();
  EXPECT_EQ(finding("input-bound").saving_ns_per_step, 12 * ms);
  EXPECT_EQ(std::ranges::find(result.findings, "slow-step", &Finding::rule)->saving_ns_per_step, 0);
  EXPECT_EQ(std::ranges::find(result.rules, "loader-head-of-line", &RuleStatus::rule)->status,
            Status::not_checked);
}

TEST_F(PartialDetail, WaitsForDataThatOnlyTheOpeningHasAreNoFinding) {
  job.catalog.devices[job.gpu].type = "cpu";
  for (int step = 0; step < 12; ++step) {
    job.sink.add(
        trace::Span{.start_ns = now_ms * ms,
                    .duration_ns = 5 * ms,
                    .thread = job.thread,
                    .site = job.catalog.intern(trace::Site{.name = job.catalog.intern("next"),
                                                           .kind = trace::Kind::range,
                                                           .role = trace::Role::loader_wait})});
    now_ms += 10;
    job.sink.add(trace::Step{.number = marks++,
                             .start_ns = marked_ms * ms,
                             .duration_ns = 10 * ms,
                             .loader_wait_ns = 5 * ms,
                             .source = job.source});
    marked_ms = now_ms;
  }
  pass(500);
  result = report();
  EXPECT_EQ(std::ranges::find(result.rules, "input-bound", &RuleStatus::rule)->status,
            Status::clean);
}

TEST_F(PartialDetail, StepTimesAreThoseWithoutItAndItsCostIsMeasured) {
  for (int step = 0; step < 12; ++step) train_steps({16});
  pass(12);
  result = report();
  const RankReport& rank = result.ranks.at(0);
  EXPECT_EQ(rank.warmup_steps, 0);
  EXPECT_EQ(rank.step_times.value().median_ns, 10 * ms);
  EXPECT_EQ(rank.step_times.value().p95_ns, 10 * ms);
  EXPECT_EQ(result.plan.step_ns, 10 * ms);
  const Overhead overhead = overhead_of(rank).value();
  EXPECT_TRUE(overhead.is_measured);
  EXPECT_EQ(overhead.detail_ns, 6 * ms);
  EXPECT_DOUBLE_EQ(overhead.share, 0.3);
  EXPECT_EQ(overhead.share_in_step_times, 0);
}

TEST_F(PartialDetail, ThatIsLikeTheOtherStepsClearsARule) {
  window();
  pass(100);
  result = report();
  EXPECT_EQ(std::ranges::find(result.rules, "zero-grad-fill", &RuleStatus::rule)->status,
            Status::clean);
}

TEST_F(PartialDetail, ThatMissesWhatTakesTheTimeClearsNone) {
  window();
  for (int step = 0; step < 100; ++step) summarize(30);
  result = report();
  EXPECT_THAT(std::ranges::find(result.rules, "zero-grad-fill", &RuleStatus::rule)->how_to_check,
              HasSubstr("far longer"));
}

TEST_F(PartialDetail, WithoutAnyOnlyTheRulesThatNeedNoneAreChecked) {
  pass(10);
  for (const RuleStatus& rule : report().rules) {
    if (rule.rule == "slow-step") {
      EXPECT_EQ(rule.status, Status::clean);
    } else if (rule.rule == "host-sync" || rule.rule == "fp32-matmul") {
      EXPECT_THAT(rule.how_to_check, HasSubstr("stepscope capture"));
    }
  }
}

}  // namespace
}  // namespace stepscope::analyzer
