#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/trace_sketch.h"
#include "trace/store/reader.h"
#include "trace/store/sqlite.h"
#include "trace/store/writer.h"

namespace stepscope::trace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Gives every field of every table a value of its own.
void fill(Sink& sink) {
  test::TraceSketch sketch{
      sink,
      {.name = "python train.py",
       .framework = "stepscope",
       .host = "node",
       .pid = 7,
       .rank = 3,
       .world_size = 4,
       .clock_base_ns = 1'700'000'000'000'000'000,
       .finished = false,
       .exit_status = 139,
       .categories = Provenance::declared,
       .step_sources = {{"loader", 2}},
       .health = {{HealthCause::spool_full, 5, "full"}, {HealthCause::crashed, 1, "SIGSEGV"}},
       .metadata = {{"key", "value"}}}};
  Catalog& catalog = sink.catalog();
  const auto text = [&](std::string_view value) { return catalog.intern(value); };
  catalog.devices[sketch.gpu] = {sketch.source, "cuda", 0, "A100", "nvidia", 80, 1 << 30, "{}"};
  const SiteId site = catalog.intern(
      Site{text("mm"), Kind::backward, Role::matmul, Precision::tf32, text("a.py"), 9});
  const ArgumentsId arguments = catalog.intern(
      Arguments{text("[[2]]"), text("[\"f32\"]"), text("f"), text("s"), text("{}"), 11, 12});
  for (std::int64_t index = 0; index < 150; ++index) {
    sink.add(Span{index, 2, 3, 4, sketch.thread, site, arguments, text("encoder.0")});
  }
  sink.add(GpuEvent{5, 6, 7, 8, 9, 10, sketch.gpu, site, arguments});
  sink.add(MemoryEvent{1, 2, 3, 4, 5, sketch.thread, sketch.host, site, text("decoder"),
                       MemoryAction::recategorize, Category::gradient, Category::temporary});
  sink.add(CounterSample{1, 0.25, sketch.thread, text("loss")});
  sink.add(CounterSample{2, 1410, sketch.thread, text("gpu_clock"), text("MHz"), 3});
  sink.add(
      StackSample{1, 9, 8, 7, -6, sketch.thread, text("s"), ThreadState::sleeping, true, true});
  sink.add(Step{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, sketch.source, false, true});
  sink.add(Compile{1, 2, 3, sketch.thread, text("f"), text("l"), text("r"), text("g"), text("o"),
                   text("n"), CompileAction::recompile, GuardKind::grad_mode});
}

class TraceFile : public testing::Test {
 protected:
  void write_full_trace() const {
    Writer writer{path, Writer::Mode::bulk};
    fill(writer);
    writer.finish();
  }

  void tamper(const std::string& sql) const {
    Database{path, Database::Access::create}.execute(sql);
  }

  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "run %20?#.sqlite";
};

TEST_F(TraceFile, ReadsBackWhatWasWritten) {
  write_full_trace();
  ModelBuilder builder;
  fill(builder);
  const Model expected = std::move(builder).finish();
  const Model actual = load_trace(path);

  ASSERT_EQ(actual.ranks.size(), 1U);
  const RankEvents& rank = actual.ranks[0];
  EXPECT_EQ(rank.rank, 3);
  EXPECT_EQ(rank.spans, expected.ranks[0].spans);
  EXPECT_EQ(rank.gpu, expected.ranks[0].gpu);
  EXPECT_EQ(rank.memory, expected.ranks[0].memory);
  EXPECT_EQ(rank.counters, expected.ranks[0].counters);
  EXPECT_EQ(rank.stacks, expected.ranks[0].stacks);
  EXPECT_EQ(rank.steps, expected.ranks[0].steps);
  EXPECT_EQ(rank.compiles, expected.ranks[0].compiles);
  EXPECT_TRUE(std::ranges::equal(actual.catalog.sources, expected.catalog.sources));
  EXPECT_TRUE(std::ranges::equal(actual.catalog.threads, expected.catalog.threads));
  EXPECT_TRUE(std::ranges::equal(actual.catalog.devices, expected.catalog.devices));
  const Span& span = rank.spans.front();
  EXPECT_EQ(actual.catalog[span.site], expected.catalog[span.site]);
  EXPECT_EQ(actual.catalog[span.arguments], expected.catalog[span.arguments]);
  EXPECT_EQ(actual.catalog[span.module], "encoder.0");
}

TEST_F(TraceFile, LiveCommitsAreReadableAndFinishLeavesOneFile) {
  Writer writer{path, Writer::Mode::live};
  test::TraceSketch sketch{writer, {.finished = false}};
  sketch.step(1, 0, 10);
  writer.commit();
  sketch.step(2, 10, 20);
  EXPECT_EQ(load_trace(path).ranks[0].steps.size(), 1U);
  EXPECT_FALSE(load_trace(path).catalog.sources[sketch.source].finished);

  writer.catalog().sources[sketch.source].finished = true;
  writer.finish();
  EXPECT_EQ(load_trace(path).ranks[0].steps.size(), 2U);
  EXPECT_TRUE(load_trace(path).catalog.sources[sketch.source].finished);
  EXPECT_EQ(folder.file_count(), 1);
}

TEST_F(TraceFile, ACopyWithoutItsWalStillSaysUnfinished) {
  Writer writer{path, Writer::Mode::live};
  const test::TraceSketch sketch{writer, {.finished = false}};
  writer.commit();
  std::filesystem::copy_file(path, folder / "copy");
  const Model copy = load_trace(folder / "copy");
  ASSERT_EQ(copy.catalog.sources.size(), 1U);
  EXPECT_FALSE(copy.catalog.sources[sketch.source].finished);
}

TEST_F(TraceFile, WithdrawsStepsWhetherOrNotTheyWereCommitted) {
  Writer writer{path, Writer::Mode::live};
  test::TraceSketch sketch{writer};
  sketch.step(1, 0, 10);
  sketch.step(2, 10, 20);
  writer.commit();
  sketch.step(3, 20, 30);
  writer.withdraw_steps({.number = 2, .start_ns = 10, .source = sketch.source});
  sketch.step(2, 10, 25);
  writer.finish();
  const auto lasts = [](std::int64_t ns) { return testing::Field(&Step::duration_ns, ns); };
  EXPECT_THAT(load_trace(path).ranks[0].steps, ElementsAre(lasts(10), lasts(15)));
}

TEST_F(TraceFile, KeepsALossThatIsNotANumber) {
  Writer writer{path, Writer::Mode::bulk};
  const test::TraceSketch sketch{writer};
  writer.add(CounterSample{.value = NAN, .thread = sketch.thread});
  writer.finish();
  EXPECT_TRUE(std::isnan(load_trace(path).ranks[0].counters.at(0).value));
}

TEST_F(TraceFile, JoinsASinkThatAlreadyHoldsOtherNames) {
  write_full_trace();
  ModelBuilder builder;
  test::TraceSketch{builder, {.clock_base_ns = 1'699'999'999'999'999'000}}.span("first", 0, 1);
  read_trace(path, builder);
  const Model model = std::move(builder).finish();

  ASSERT_EQ(model.ranks.size(), 2U);
  EXPECT_EQ(model.catalog.name(model.ranks[1].spans[0].site), "mm");
  EXPECT_EQ(model.ranks[1].spans[0].start_ns, 1000);
}

TEST_F(TraceFile, TakesTheEndOfAStepsGpuWorkAfterTheStep) {
  Writer writer{path, Writer::Mode::live};
  test::TraceSketch sketch{writer};
  sketch.step(1, 0, 10);
  writer.commit();
  sketch.step(2, 10, 20);
  sketch.step(3, 20, 30);
  writer.set_gpu_done({.number = 1, .start_ns = 0, .gpu_done_ns = 50, .source = sketch.source});
  writer.set_gpu_done({.number = 2, .start_ns = 10, .gpu_done_ns = 90, .source = sketch.source});
  writer.finish();
  const auto done_after = [](std::int64_t ns) { return testing::Field(&Step::gpu_done_ns, ns); };
  EXPECT_THAT(load_trace(path).ranks[0].steps,
              ElementsAre(done_after(50), done_after(90), done_after(absent)));
}

TEST_F(TraceFile, RefusesANewerFormat) {
  write_full_trace();
  tamper("PRAGMA user_version = 99");
  EXPECT_THAT([&] { load_trace(path); }, ThrowsMessage<Error>(HasSubstr("format 99")));
}

TEST_F(TraceFile, CountsDamagedRowsAndReadsOn) {
  write_full_trace();
  tamper(
      "UPDATE span SET site = 999 WHERE rowid = 1; UPDATE span SET duration_ns = -5 WHERE rowid = "
      "2;"
      "UPDATE memory_event SET category = 8; DELETE FROM source_health");
  const Model model = load_trace(path);
  EXPECT_EQ(model.ranks[0].spans.size(), 148U);
  EXPECT_THAT(model.catalog.sources[SourceId{}].health,
              ElementsAre(testing::Field(&HealthIssue::count, 3)));
}

TEST_F(TraceFile, ReadsIdsWithGapsOfAnySize) {
  write_full_trace();
  const Model before = load_trace(path);
  tamper(
      "UPDATE site SET id = id << 40; UPDATE span SET site = site << 40; "
      "UPDATE gpu_event SET site = site << 40; UPDATE memory_event SET owner = owner << 40");
  const Model after = load_trace(path);
  EXPECT_EQ(after.ranks[0].spans, before.ranks[0].spans);
  EXPECT_EQ(after.ranks[0].gpu, before.ranks[0].gpu);
}

TEST_F(TraceFile, RefusesAViewInPlaceOfATable) {
  write_full_trace();
  tamper(
      "CREATE TABLE copy AS SELECT * FROM span; DROP TABLE span; CREATE VIEW span AS SELECT * FROM "
      "copy");
  EXPECT_THAT([&] { load_trace(path); }, ThrowsMessage<Error>(HasSubstr("damaged")));
}

}  // namespace
}  // namespace stepscope::trace
