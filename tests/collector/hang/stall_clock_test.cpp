#include "collector/recorder/hang/stall_clock.h"

#include <gtest/gtest.h>

namespace stepscope::recorder {
namespace {

constexpr std::int64_t ms = 1'000'000;
constexpr std::int64_t second = 1000 * ms;

class StallClockTest : public testing::Test {
 protected:
  void pass(std::int64_t duration_ns, Sign sign = Sign::none) {
    for (; duration_ns > 0; duration_ns -= 100 * ms) {
      clock_.advance(100 * ms);
      clock_.see_work(sign);
    }
  }
  void end_step(trace::Step step) {
    step.number = next_number_++;
    clock_.see_step(step);
  }
  void take_steps(int count, std::int64_t duration_ns, Sign sign = Sign::none) {
    for (; count > 0; --count) {
      pass(duration_ns, sign);
      end_step({.duration_ns = duration_ns});
    }
  }

  StallClock clock_{std::nullopt};
  std::int64_t next_number_ = 0;
};

TEST_F(StallClockTest, WaitsTenSecondsAtLeast) {
  take_steps(5, 100 * ms);
  pass(9900 * ms);
  EXPECT_EQ(clock_.judge(Place::inside), Suspicion::none);
  pass(100 * ms);
  EXPECT_EQ(clock_.judge(Place::inside), Suspicion::hang);
  EXPECT_EQ(clock_.judge(Place::outside), Suspicion::needs_proof);
}

TEST_F(StallClockTest, WaitsTenTimesTheSlowestStep) {
  take_steps(5, 2 * second, Sign::busy);
  EXPECT_EQ(clock_.patience_ns(), 20 * second);
  take_steps(1, 7 * second);
  take_steps(50, 100 * ms);
  EXPECT_EQ(clock_.patience_ns(), 70 * second);
}

TEST_F(StallClockTest, ForgetsASlowFirstStepOnceASecondHasEnded) {
  take_steps(1, 30 * second);
  EXPECT_EQ(clock_.patience_ns(), 300 * second);
  take_steps(1, 200 * ms);
  EXPECT_EQ(clock_.slowest_step_ns(), 200 * ms);
}

TEST_F(StallClockTest, ForgetsBatchesThatTurnOutToBeNoSteps) {
  take_steps(5, 3 * second);
  next_number_ = 0;
  take_steps(2, 200 * ms);
  EXPECT_EQ(clock_.slowest_step_ns(), 200 * ms);
}

TEST_F(StallClockTest, CountsNoPause) {
  take_steps(3, 200 * ms);
  for (int step = 0; step < 20; ++step)
    end_step({.duration_ns = 9200 * ms, .compile_ns = 4 * second, .evaluation_ns = 5 * second});
  take_steps(1, 60 * second, Sign::busy);
  pass(3 * second);
  clock_.see_excuse(Sign::busy);
  end_step({.duration_ns = 3 * second});
  EXPECT_EQ(clock_.slowest_step_ns(), 200 * ms);
}

TEST_F(StallClockTest, WaitsTwiceAsLongAfterAFalseAlarm) {
  take_steps(5, 100 * ms);
  pass(10 * second);
  clock_.see_alarm();
  pass(2 * second);
  end_step({.duration_ns = 12 * second});
  EXPECT_EQ(clock_.patience_ns(), 24 * second);
}

TEST_F(StallClockTest, GivesABusyJobFiveMinutesAndOneThatGetsOnForEver) {
  take_steps(5, 100 * ms);
  pass(1000 * second, Sign::progress);
  EXPECT_EQ(clock_.judge(Place::inside), Suspicion::none);
  pass(299 * second, Sign::busy);
  EXPECT_EQ(clock_.judge(Place::inside), Suspicion::needs_proof);
  pass(second, Sign::busy);
  EXPECT_EQ(clock_.judge(Place::inside), Suspicion::hang);
  EXPECT_EQ(clock_.judge(Place::unknown), Suspicion::needs_proof);
  pass(300 * second);
  EXPECT_EQ(clock_.judge(Place::unknown), Suspicion::hang);
  EXPECT_EQ(clock_.judge(Place::outside), Suspicion::needs_proof);
}

TEST_F(StallClockTest, LeavesOutTheTimeInWhichItWasSuspended) {
  take_steps(5, 100 * ms);
  clock_.advance(3600 * second);
  EXPECT_EQ(clock_.judge(Place::inside), Suspicion::none);
  end_step({.duration_ns = 3600 * second});
  EXPECT_EQ(clock_.patience_ns(), 10 * second);
}

TEST_F(StallClockTest, TakesTheUsersPatienceAsItIs) {
  clock_ = StallClock{3 * second};
  take_steps(5, 2 * second);
  EXPECT_EQ(clock_.patience_ns(), 3 * second);
}

}  // namespace
}  // namespace stepscope::recorder
