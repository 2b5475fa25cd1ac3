// Schedules and budgets through the API.
#include <gmock/gmock.h>

#include <stepscope/recorder.hpp>

#include "tests/collector/manual_recording.h"
#include "tests/support/query_rows.h"
#include "tests/support/temporary_folder.h"

namespace stepscope::testing {
namespace {

using test::query_rows;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr const char* detailed_steps = "SELECT number FROM steps WHERE has_detail ORDER BY 1";
constexpr const char* steps_with_operators = "SELECT DISTINCT step FROM spans WHERE name = 'add'";

class Scheduled : public ::testing::Test {
 protected:
  void train(int steps, RecordingOptions options, int operators = 1) {
    options.spool_bytes = spool_bytes;
    Recording recording{path, options};
    for (int number = 0; number < steps; ++number) {
      wanted += wants_detail() ? 'x' : '.';
      for (int count = 0; count < operators; ++count) run_operator("add");
      step();
    }
    recording.stop();
  }

  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "run.sqlite";
  std::string wanted;
};

TEST_F(Scheduled, WarmUpDoesTheWorkAndKeepsNothing) {
  train(14, {.schedule = {.skip_first = 1, .wait = 2, .warmup = 1, .active = 2, .repeat = 2}});
  EXPECT_EQ(wanted, "...xxx..xxx...");
  EXPECT_THAT(query_rows(path, detailed_steps), ElementsAre("4", "5", "9", "10"));
  EXPECT_EQ(query_rows(path, steps_with_operators), query_rows(path, detailed_steps));
  EXPECT_THAT(query_rows(path, "SELECT count(*) FROM steps"), ElementsAre("14"));
  EXPECT_FALSE(wants_detail());
}

TEST_F(Scheduled, CallsBackWithEachWindowByTheStop) {
  std::vector<Window> windows;
  train(8, {.schedule = {.wait = 2, .active = 2},
            .on_window = [&](const Window& window) { windows.push_back(window); }});
  ASSERT_EQ(windows.size(), 2);
  EXPECT_EQ(windows[1].first_step, 6);
  EXPECT_EQ(windows[1].last_step, 7);
  EXPECT_THAT(query_rows(windows[0].path, steps_with_operators), ElementsAre("2", "3"));
  EXPECT_THAT(query_rows(windows[1].path, steps_with_operators), ElementsAre("6", "7"));
  EXPECT_EQ(folder.file_count(), 3);
}

TEST_F(Scheduled, ACallbackThatThrowsIsCalledAgain) {
  int calls = 0;
  const auto fail = [&](const Window&) {
    ++calls;
    throw std::runtime_error{"no upload"};
  };
  ::testing::internal::CaptureStderr();
  train(4, {.schedule = {.wait = 1, .active = 1}, .on_window = fail});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("step 3: no upload"));
  EXPECT_EQ(calls, 2);
}

TEST_F(Scheduled, AnOverheadOfNothingKeepsOnlySummaries) {
  train(5, {.overhead = 0});
  EXPECT_EQ(wanted, ".....");
  EXPECT_THAT(query_rows(path, "SELECT count(*), sum(has_detail) FROM steps"), ElementsAre("5|0"));
}

TEST_F(Scheduled, StaysWithinItsSize) {
  train(100, {.max_bytes = 1'000'000}, 400);
  EXPECT_LE(file_size(path), 1'000'000);
  EXPECT_THAT(query_rows(path, detailed_steps), ::testing::IsSupersetOf({"0", "99"}));
  EXPECT_LT(query_rows(path, detailed_steps).size(), 100);
}

TEST_F(Scheduled, BadOptionsAreRefusedBeforeAnyFileIsMade) {
  EXPECT_THAT([&] { train(1, {.schedule = {.wait = 1}}); },
              ThrowsMessage<std::logic_error>(HasSubstr("Recording: a schedule needs")));
  EXPECT_THROW(train(1, {.overhead = 2}), std::logic_error);
  EXPECT_THROW(train(1, {.max_bytes = 10}), std::logic_error);
  EXPECT_EQ(folder.file_count(), 0);
}

}  // namespace
}  // namespace stepscope::testing
