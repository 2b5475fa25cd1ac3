#include <gmock/gmock.h>

#include "base/error.h"
#include "tests/support/query_rows.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/trace_sketch.h"
#include "trace/model/standstill.h"
#include "trace/store/query.h"
#include "trace/store/writer.h"

namespace stepscope::trace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Views : public testing::Test {
 protected:
  std::vector<std::string> rows(const std::string& columns_and_rest) {
    writer.commit();
    return test::query_rows(path, "SELECT " + columns_and_rest);
  }

  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "run.sqlite";
  Writer writer{path, Writer::Mode::live};
  test::TraceSketch job{writer, {.clock_base_ns = 5000}};
};

TEST_F(Views, AStandstillListsItsThreads) {
  const StandingThread thread{.tid = 7,
                              .name = R"(a "b" \)",
                              .stack = "x.py(1): f\ny.py(2): g",
                              .state = ThreadState::running,
                              .holds_gil = true};
  note_standstill(*writer.catalog().sources.begin(), {.threads = {thread}});
  EXPECT_THAT(rows("tid || state || holds_gil || is_main FROM standing_threads"),
              ElementsAre("7running10"));
  EXPECT_THAT(rows("thread || stack FROM standing_threads"),
              ElementsAre(thread.name + thread.stack));
}

TEST_F(Views, SpansCountFromTheEarliestEventAndKnowTheirStep) {
  job.span("before", 100, 105);
  job.step(7, 110, 120);
  job.span("inside", 110, 112);
  job.span("after", 120, 121);
  EXPECT_THAT(rows("name, start_ns, step, module FROM spans"),
              ElementsAre("before|0||", "inside|10|7|", "after|20||"));
  EXPECT_THAT(rows("number, start_ns, duration_ns FROM steps"), ElementsAre("7|10|10"));
}

TEST_F(Views, AProcessWithoutStepsFollowsItsOwnRank) {
  job.step(1, 0, 100);
  test::TraceSketch{writer, {.clock_base_ns = 5040}}.span("worker", 10, 20);
  test::TraceSketch{writer, {.rank = 1, .clock_base_ns = 5040}}.span("other rank", 10, 20);
  EXPECT_THAT(rows("rank, start_ns, step FROM spans"), ElementsAre("0|50|1", "1|50|"));
}

TEST_F(Views, AKernelBelongsToTheStepThatLaunchedIt) {
  job.step(1, 0, 100);
  job.step(2, 100, 200);
  job.span("mm", 80, 95, Kind::op, 5);
  job.launch(90, 5);
  job.on_gpu("ampere_sgemm_32x32_nn", 150, 160, {.stream = 7, .correlation = 5, .operator_id = 5});
  job.on_gpu("orphan", 170, 180);
  job.on_gpu("Memset", 180, 190, {}, Kind::memset);
  EXPECT_THAT(
      rows("step, operator, launch_ns, precision, device, stream FROM kernels ORDER BY start_ns"),
      ElementsAre("1|mm|90|fp32|cuda:0|7", "2||||cuda:0|"));
}

TEST_F(Views, AllocationsPairEventsThoughAddressesAreReused) {
  using enum MemoryAction;
  job.memory({.time_ns = 0, .address = 64, .bytes = 8, .category = Category::temporary});
  job.memory({.time_ns = 1,
              .address = 64,
              .bytes = 8,
              .action = recategorize,
              .category = Category::activation});
  job.memory(
      {.time_ns = 2, .address = 64, .bytes = 8, .action = free, .category = Category::activation});
  job.memory({.time_ns = 2, .address = 64, .bytes = 16, .category = Category::gradient});
  job.memory({.time_ns = 3, .address = 128, .bytes = 4, .action = free});
  EXPECT_THAT(
      rows("bytes, first_category, category, start_ns, end_ns FROM allocations ORDER BY id"),
      ElementsAre("8|temporary|activation|0|2", "16|gradient|gradient|2|"));
}

TEST_F(Views, CountersAndCompilesHaveTheirNames) {
  job.step(1, 0, 100);
  writer.add(CounterSample{
      .time_ns = 5, .value = 2, .thread = job.thread, .name = job.catalog.intern("loss")});
  writer.add(Compile{.start_ns = 6,
                     .thread = job.thread,
                     .function = job.catalog.intern("rotate"),
                     .action = CompileAction::recompile,
                     .guard_kind = GuardKind::value});
  EXPECT_THAT(rows("step, name, value = 2 FROM counters"), ElementsAre("1|loss|1"));
  EXPECT_THAT(rows("step, function, action, guard_kind FROM compiles"),
              ElementsAre("1|rotate|recompile|value"));
}

TEST_F(Views, ARowRangeGrowsAcrossCommits) {
  job.span("a", 10, 20);
  job.span("b", 5, 15);
  writer.commit();
  job.span("c", 30, 40);
  EXPECT_THAT(rows("event_table, first_row, last_row, start_ns, end_ns FROM row_range"),
              ElementsAre("span|1|3|5|40"));
}

TEST_F(Views, AQueryCannotWriteAnywhere) {
  const std::string other = folder / "other.sqlite";
  for (const std::string& sql : {std::string{"DELETE FROM span"}, "VACUUM INTO '" + other + "'",
                                 "ATTACH '" + other + "' AS x"}) {
    const auto run = [&] {
      std::vector<Query::Value> row;
      Query{path, sql}.next(row);
    };
    EXPECT_THAT(run, ThrowsMessage<Error>(HasSubstr("query: "))) << sql;
  }
  EXPECT_FALSE(std::filesystem::exists(other));
  EXPECT_THAT([&] { rows("1; SELECT 2"); }, ThrowsMessage<Error>(HasSubstr("one statement")));
  EXPECT_THAT(rows("1; -- done"), ElementsAre("1"));
}

}  // namespace
}  // namespace stepscope::trace
