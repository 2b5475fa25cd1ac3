#include "analyzer/units.h"
#include "base/error.h"
#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using trace::Kind;

TEST_F(Analysis, SelfTimeLeavesOutChildrenButNotPythonFrames) {
  job.span("outer", 0, 100, Kind::range);
  job.span("model.py(1): forward", 10, 90, Kind::frame);
  job.span("mm", 20, 50);
  job.launch(30, 1);
  const RankReport rank = first_rank();
  EXPECT_THAT(rank.ops, ElementsAre(FieldsAre("outer", 1, 100, 70), FieldsAre("mm", 1, 30, 29)));
  EXPECT_THAT(rank.gpu_calls, ElementsAre(FieldsAre("cudaLaunchKernel", 1, 1, 1)));
}

TEST_F(Analysis, SelfTimesOfCrossingRangesStillAddUp) {
  job.span("all", 0, 100);
  job.span("first", 10, 50);
  job.span("second", 40, 80);
  EXPECT_THAT(first_rank().ops,
              ElementsAre(FieldsAre("second", 1, 40, 40), FieldsAre("all", 1, 100, 30),
                          FieldsAre("first", 1, 40, 30)));
}

TEST_F(Analysis, SelfTimesMayBeLong) {
  constexpr std::int64_t s = 1'000'000'000;
  job.span("outer", 0, 20 * s);
  job.span("inner", 3 * s, 8 * s);
  job.span("inner", 11 * s, 12 * s);
  EXPECT_THAT(first_rank().ops, ElementsAre(FieldsAre("outer", 1, 20 * s, 14 * s),
                                            FieldsAre("inner", 2, 6 * s, 6 * s)));
}

TEST_F(Analysis, BusyTimeIsAUnionOfWork) {
  job.on_gpu("a", 0, 30);
  job.on_gpu("b", 10, 20);
  job.on_gpu("ncclKernel_AllReduce", 25, 60);
  job.on_gpu("Memcpy", 50, 70, {}, Kind::memcpy);
  job.on_gpu("Memset", 90, 100, {}, Kind::memset);
  job.on_gpu("Stream Sync", 0, 500, {}, Kind::gpu_sync);
  const Report result = report();
  EXPECT_THAT(result.totals, FieldsAre(3, 1, 1, 75, 0));
  EXPECT_THAT(result.ranks[0].devices, ElementsAre(FieldsAre(0, _, 100, 0, 80, 35, 30)));
}

TEST_F(Analysis, ChosenStepsOwnWhatTheyLaunched) {
  for (const std::int64_t number : {0, 1, 2}) {
    job.step(number, number * 100, number * 100 + 100);
    job.span("op", number * 100 + 80, number * 100 + 95);
    job.launch(number * 100 + 90, number);
    job.on_gpu("k" + std::to_string(number), number * 100 + 150, number * 100 + 160,
               {.correlation = number});
  }
  const RankReport rank = first_rank({.steps = {1, 1}});
  EXPECT_EQ(rank.steps.size(), 1U);
  EXPECT_THAT(rank.ops, ElementsAre(FieldsAre("op", 1, _, _)));
  EXPECT_THAT(rank.kernels, ElementsAre(FieldsAre("k1", 1, 10, _)));
}

TEST_F(Analysis, RefusesStepsThatAreNotThere) {
  job.step(4, 0, 1);
  const auto choose_later = [&] { report({.steps = {5, 9}}); };
  EXPECT_THAT(choose_later, testing::ThrowsMessage<Error>(testing::HasSubstr("4 to 4")));
}

TEST_F(Analysis, TheTimelineShowsTheMedianStepAndFoldsWhatIsTiny) {
  job.step(1, 0, 900'000);
  job.step(2, 900'000, 1'300'000);
  job.step(3, 1'300'000, 1'400'000);
  job.span("long", 900'000, 1'000'000);
  for (std::int64_t start_ns = 900'000; start_ns < 900'100; start_ns += 10)
    job.span("tiny", start_ns, start_ns + 5);
  const RankReport rank = first_rank();
  EXPECT_EQ(rank.warmup_steps, 1);
  EXPECT_THAT(*rank.step_times, FieldsAre(250'000, 400'000, 500'000));
  EXPECT_EQ(rank.timeline.step_number, 2);
  EXPECT_THAT(rank.timeline.lanes.at(0).bars, ElementsAre(FieldsAre(_, 0, 1, "long", _, _, _, _, _),
                                                          FieldsAre(_, 1, 10, _, _, _, _, _, _)));
}

TEST_F(Analysis, GroupsRecompilesByTheGuardThatFailed) {
  using trace::GuardKind;
  const auto add = [&](trace::CompileAction action, GuardKind kind, std::string_view guard,
                       std::string_view reason) {
    builder.add(trace::Compile{.duration_ns = 10,
                               .thread = job.thread,
                               .function = job.catalog.intern("f"),
                               .reason = job.catalog.intern(reason),
                               .guard = job.catalog.intern(guard),
                               .action = action,
                               .guard_kind = kind});
  };
  using enum trace::CompileAction;
  add(compile, {}, "", "");
  add(recompile, GuardKind::shape, "x", "x grew");
  add(recompile, GuardKind::value, "angle", "angle: 1, now 2");
  add(recompile, GuardKind::value, "angle", "angle: 2, now 3");
  add(graph_break, {}, "", "item");
  add(graph_break, {}, "", "item");
  add(eager_fallback, {}, "", "");
  add(limit_hit, GuardKind::value, "angle", "angle: 3, now 4");
  const Report result = report();
  EXPECT_EQ(result.totals.recompiles, 3);
  const auto reasons = ElementsAre(FieldsAre(GuardKind::value, "angle: 1, now 2", 2),
                                   FieldsAre(GuardKind::shape, "x grew", 1));
  EXPECT_THAT(result.ranks[0].compiles,
              ElementsAre(FieldsAre("f", _, 3, true, 2, 80, reasons,
                                    ElementsAre(FieldsAre(graph_break, "item", 2)), 1)));
}

TEST_F(Analysis, AProcessThatNeverFinishedIsReportedOnce) {
  job.catalog.sources[job.source].finished = false;
  const test::TraceSketch noted{
      builder, {.finished = false, .health = {{trace::HealthCause::died, 1, "killed"}}}};
  const Health health = report().health;
  EXPECT_FALSE(health.is_complete());
  EXPECT_THAT(health.issues, ElementsAre(FieldsAre(trace::HealthCause::died, 1, _, _),
                                         FieldsAre(trace::HealthCause::died, 1, "killed", _)));
}

TEST(Units, KeepAboutThreeDigits) {
  EXPECT_EQ(format_duration(84'120'000), "84.1 ms");
  EXPECT_EQ(format_duration(999'700), "1.00 ms");
  EXPECT_EQ(format_bytes(1536), "1.50 KiB");
  EXPECT_EQ(format_share(0.024), "2.4%");
  EXPECT_EQ(format_count(12'345, "step"), "12,345 steps");
}

}  // namespace
}  // namespace stepscope::analyzer
