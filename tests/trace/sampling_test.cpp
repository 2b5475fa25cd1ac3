#include <gmock/gmock.h>

#include "tests/support/long_trace.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/trace_sketch.h"
#include "trace/model/kinship.h"
#include "trace/model/process_facts.h"
#include "trace/store/reader.h"
#include "trace/store/writer.h"

namespace stepscope::trace {
namespace {

using Extent = Selection::Extent;
using test::LongTrace;

class Sampling : public testing::Test {
 protected:
  Sampling() { LongTrace::write(path); }

  Model read(const Selection& selection) const {
    ModelBuilder builder;
    builder.selection = selection;
    read_trace(path, builder);
    return std::move(builder).finish();
  }

  static std::int64_t spans_in(const RankEvents& events, const Step& step) {
    const auto first_from = [&](std::int64_t time_ns) {
      return std::ranges::lower_bound(events.spans, time_ns, {}, &Span::start_ns);
    };
    return first_from(step.end_ns()) - first_from(step.start_ns);
  }

  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "run.sqlite";
};

TEST_F(Sampling, ASampleHasEverySummaryAndWholeStepsOfWhichOneIsTheSlowest) {
  const Model model = read({.extent = Extent::sample, .focus = 3000});
  const RankEvents& events = model.ranks.at(0);
  ASSERT_EQ(events.steps.size(), LongTrace::steps);
  EXPECT_LT(events.spans.size(), LongTrace::steps * LongTrace::operators / 4);
  for (const Step& step : events.steps) {
    ASSERT_NE(step.has_detail, step.is_unread);
    ASSERT_EQ(spans_in(events, step), step.has_detail ? LongTrace::operators : 0) << step.number;
  }
  for (const int number : {0, 2999, 3000, 3001, LongTrace::slow_step, LongTrace::steps - 1})
    EXPECT_TRUE(events.steps[number].has_detail) << number;
  EXPECT_EQ(std::ssize(events.gpu) + model.catalog.sources[SourceId{}].unread.kernels,
            LongTrace::steps);
}

TEST_F(Sampling, MemoryIsRightInEachStepThatIsRead) {
  const Model model = read({.extent = Extent::sample});
  const RankEvents& events = model.ranks.at(0);
  std::int64_t live_bytes = 0;
  auto next = events.memory.begin();
  for (const Step& step : events.steps) {
    for (; next != events.memory.end() && next->time_ns < step.end_ns(); ++next)
      live_bytes += change_of(*next);
    if (step.is_unread) continue;
    ASSERT_EQ(live_bytes, (step.number + 1) * LongTrace::leaked_bytes) << step.number;
  }
}

TEST_F(Sampling, AShortRangeIsReadWholeAndAlone) {
  const Model model = read({.extent = Extent::sample, .steps = {5000, 5099}});
  EXPECT_EQ(model.ranks.at(0).spans.size(), 100 * LongTrace::operators);
}

TEST(SamplingAfterARestart, ALongAttemptDoesNotCrowdOutTheShortOneThatIsJudged) {
  constexpr std::int64_t step_ns = 1000;
  const test::TemporaryFolder folder;
  Writer writer{folder / "run.sqlite", Writer::Mode::bulk};
  std::int64_t start_ns = 0;
  for (const std::int64_t steps : std::array<std::int64_t, 2>{LongTrace::steps, 1000}) {
    test::TraceSketch sketch{writer, {.pid = steps, .world_size = 2, .clock_base_ns = start_ns}};
    Source& source = writer.catalog().sources[sketch.source];
    source.exit_status = 1;
    note_recording(source, "job");
    note_step(source, {.number = steps - 1});
    for (std::int64_t step = 0; step < steps; ++step) {
      for (std::int64_t at = 0; at < LongTrace::operators; ++at)
        sketch.span("add", step * step_ns + at, step * step_ns + at + 1);
      sketch.step(step, step * step_ns, (step + 1) * step_ns);
    }
    start_ns += steps * step_ns;
  }
  writer.finish();

  ModelBuilder builder;
  builder.selection = {.extent = Extent::sample};
  read_trace(folder / "run.sqlite", builder);
  const std::vector<Step> steps = std::move(builder).finish().ranks.at(0).steps;
  EXPECT_TRUE(std::ranges::any_of(steps, &Step::is_unread));
  EXPECT_TRUE(std::ranges::all_of(std::span{steps}.last(1000), &Step::has_detail));
}

}  // namespace
}  // namespace stepscope::trace
