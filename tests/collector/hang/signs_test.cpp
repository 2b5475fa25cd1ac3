#include <gtest/gtest.h>

#include "collector/recorder/decode/activity.h"
#include "collector/recorder/hang/job_board.h"
#include "collector/recorder/hang/stack_signs.h"
#include "collector/recorder/hang/system_signs.h"
#include "tests/support/temporary_folder.h"

namespace stepscope::recorder {
namespace {

using trace::Role;

TEST(StackSigns, FindsTheFramesThatALoopHasCalled) {
  constexpr std::string_view loops = "3 4 other.py\n10 20 /my (new) job.py\nnonsense";
  EXPECT_EQ(frames_inside(loops, "a.py(1): f\n/my (new) job.py(20): g\nb.py(2): evaluate"),
            "a.py(1): f\n");
  EXPECT_EQ(frames_inside(loops, "/my (new) job.py(21): g\njob.py(15): g\n):\n("), std::nullopt);
}

TEST(StackSigns, KnowsAPauseByItsName) {
  EXPECT_EQ(pause_named_in("a.py(1): forward\na.py(2): Model.runEval"), Role::evaluation);
  EXPECT_EQ(pause_named_in("a.py(1): _write_ckpt"), Role::checkpoint);
  EXPECT_EQ(pause_named_in("a.py(1): Block.forward\na.py(2): checkpoint"), Role::none);
  EXPECT_EQ(pause_named_in("a.py(1): _validate"), Role::evaluation);
  EXPECT_EQ(pause_named_in("a.py(1): save_model"), Role::checkpoint);
  EXPECT_EQ(pause_named_in("a.py(1): validate_input\na.py(1): save_metrics"), Role::none);
  EXPECT_EQ(pause_named_in("a.py(1): train_and_evaluate"), Role::none);
  EXPECT_EQ(pause_named_in("eval_frame.py(1): Saver.retrieval"), Role::none);
}

TEST(SystemSigns, TellsAFileFromALog) {
  const auto after_a_second = [](Effort effort) {
    effort.time_ns = 1'000'000'000;
    return sign_between({}, effort);
  };
  EXPECT_EQ(after_a_second({.loop_writes = {2'000'000, 10}}), Sign::progress);
  EXPECT_EQ(after_a_second({.loop_writes = {8000, 2}}), Sign::busy);
  EXPECT_EQ(after_a_second({.loop_writes = {2'000'000, 100'000}}), Sign::none);
  EXPECT_EQ(after_a_second({.loop_reads = {8000, 2}}), Sign::none);
  EXPECT_EQ(after_a_second({.others = {2'000'000, 10}}), Sign::busy);
  EXPECT_EQ(after_a_second({.helpers_cpu_ns = 500'000'000}), Sign::busy);
  EXPECT_EQ(after_a_second({.helpers_cpu_ns = 20'000'000}), Sign::none);
}

TEST(Activity, DropsAreWorkOnlyIfTensorsHaveFilledTheSpool) {
  const auto works_on_after = [](int operators) {
    Activity activity;
    activity.loop_thread = trace::ThreadId{};
    activity.see_work({});
    for (int count = 0; count < operators; ++count)
      activity.see_span({.kind = trace::Kind::op}, {});
    activity.see_drops(true);
    const std::int64_t before = activity.loop_work;
    activity.see_drops(false);
    EXPECT_EQ(activity.loop_work, before);
    activity.see_drops(true);
    return activity.loop_work > before;
  };
  EXPECT_TRUE(works_on_after(2));
  EXPECT_FALSE(works_on_after(1000));
}

TEST(JobBoard, LetsAllAgreeWhoPostedLastAndLeavesNothing) {
  using enum JobBoard::Topic;
  const test::TemporaryFolder folder;
  {
    JobBoard first{folder / ".job"};
    JobBoard second{folder / ".job"};
    EXPECT_FALSE(first.has_news(hang));
    first.post(hang);
    second.post(hang);
    EXPECT_FALSE(second.has_news(hang));
    EXPECT_FALSE(first.has_news(busy));
    EXPECT_TRUE(first.has_news(hang));
    EXPECT_FALSE(first.has_news(hang));
  }
  EXPECT_EQ(folder.file_count(), 0);
}

}  // namespace
}  // namespace stepscope::recorder
