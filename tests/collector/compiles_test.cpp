#include <gmock/gmock.h>

#include "tests/collector/manual_recording.h"

namespace stepscope::testing {
namespace {

constexpr stepscope_compile recompile{.action = STEPSCOPE_COMPILE_RECOMPILE,
                                      .function = "augment",
                                      .file = "train.cpp",
                                      .line = 12,
                                      .variant = 1,
                                      .duration_ns = 1000,
                                      .guard_kind = STEPSCOPE_GUARD_VALUE,
                                      .guard = "angle",
                                      .old_value = "7.5",
                                      .new_value = "15",
                                      .reason = "`angle`: 7.5, now 15"};

TEST(Compiles, KeepTheirGuardAndCountInTheirStep) {
  ManualRecording recording;
  run_operator("forward");
  step();
  run_operator("forward");
  stepscope_report_compile(&recompile);
  step();
  const Recorded run = recording.finish();

  ASSERT_EQ(run.events.compiles.size(), 1U);
  const trace::Compile& compile = run.events.compiles[0];
  EXPECT_EQ(compile.action, trace::CompileAction::recompile);
  EXPECT_EQ(compile.guard_kind, trace::GuardKind::value);
  EXPECT_EQ(compile.variant, 1);
  EXPECT_EQ(compile.thread, run.events.spans[0].thread);
  std::vector<std::string_view> texts;
  for (const trace::TextId id : {compile.function, compile.location, compile.guard,
                                 compile.old_value, compile.new_value, compile.reason}) {
    texts.push_back(run.text(id));
  }
  EXPECT_THAT(texts, ::testing::ElementsAre("augment", "train.cpp:12", "angle", "7.5", "15",
                                            recompile.reason));
  const trace::Step& second = run.events.steps.at(1);
  EXPECT_EQ(second.compile_ns, std::min<std::int64_t>(1000, second.duration_ns));
}

TEST(Compiles, AreKeptWhenTheSpoolIsFull) {
  ManualRecording recording;
  recording.fill_spool();
  const std::string long_reason(100'000, 'x');
  const stepscope_compile graph_break{
      .action = STEPSCOPE_COMPILE_GRAPH_BREAK, .variant = -1, .reason = long_reason.c_str()};
  stepscope_report_compile(&graph_break);
  const Recorded run = recording.finish();
  EXPECT_EQ(run.text(run.events.compiles.at(0).reason).size(), spool::max_compile_text_bytes);
}

TEST(Labels, BelongToTheInnermostSpanThatIsNoOperator) {
  ManualRecording recording;
  {
    const Scope outer{"batch"};
    stepscope_label(7, 1);
    {
      const Operator inner{"add"};
      stepscope_label(99'999'999, 5);
    }
    stepscope_label(0, 4096);
  }
  const Recorded run = recording.finish();
  const trace::Span batch = run.span("batch");
  EXPECT_EQ(batch.sequence, 0);
  EXPECT_EQ(run.model.catalog[batch.arguments], (trace::Arguments{.bytes = 4096}));
  EXPECT_NE(run.span("add").sequence, 99'999'999);
}

}  // namespace
}  // namespace stepscope::testing
