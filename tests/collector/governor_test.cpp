#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "collector/probe/spool/control.h"
#include "collector/recorder/policy/overhead_governor.h"
#include "collector/recorder/policy/shared_budget.h"

namespace stepscope::recorder {
namespace {

constexpr double budget = 0.02;

// A job whose steps take a millisecond, and `cost` of that more with detail.
class Governed : public ::testing::Test {
 protected:
  // Returns the part of the time that went into detail.
  double run(int steps, double cost, double noise = 0) {
    double spent = 0;
    for (const std::int64_t end = number + steps; number < end; ++number) {
      plan.share = std::lround(governor.share() * spool::Plan::whole_share);
      const bool has_detail = plan.detail_of(number) == spool::Detail::on;
      const bool is_edge =
          !has_detail && (plan.is_in_share(number - 1) || plan.is_in_share(number + 1));
      const double added = (has_detail ? cost : 0) + (is_edge ? switching_cost : 0);
      const double length = 1 + added + noise * delay(chance);
      governor.see(
          {.number = number, .duration_ns = std::lround(1e6 * length), .has_detail = has_detail});
      spent += added;
    }
    return spent / steps;
  }

  OverheadGovernor governor{budget};
  spool::Plan plan;
  double switching_cost = 0;  // Of the step before a window, and of the one after it.
  std::int64_t number = 0;
  std::mt19937 chance{1};
  std::exponential_distribution<> delay;
};

auto uses_the_budget() {
  return ::testing::AllOf(::testing::Gt(budget / 6), ::testing::Lt(budget));
}

TEST_F(Governed, SpendsAGoodPartOfTheBudget) { EXPECT_THAT(run(20000, 0.1), uses_the_budget()); }

TEST_F(Governed, StaysWithinItWhenDetailIsDear) { EXPECT_THAT(run(20000, 3), uses_the_budget()); }

TEST_F(Governed, StaysWithinItOnANoisyMachine) {
  EXPECT_THAT(run(20000, 0.1, 0.3), uses_the_budget());
}

TEST_F(Governed, CountsWhatItCostsToWakeAndRestTheGpusTracer) {
  switching_cost = 1;
  EXPECT_THAT(run(20000, 0.01), uses_the_budget());
}

TEST_F(Governed, GivesDetailToNearlyAllStepsWhenItIsCheap) { EXPECT_GT(run(5000, 0.001), 0.0008); }

TEST_F(Governed, FollowsAChangeOfTheCost) {
  run(5000, 0.001);
  run(2000, 0.5);
  EXPECT_THAT(run(20000, 0.5), uses_the_budget());
}

// Detail doubles the host's time for a step, which is a tenth of the GPU's.
TEST_F(Governed, ChargesNothingWhileTheHostStaysAheadOfTheGpu) {
  std::int64_t host_ns = 0;
  std::int64_t gpu_ns = 0;
  for (; number < 5000; ++number) {
    plan.share = std::lround(governor.share() * spool::Plan::whole_share);
    const bool has_detail = plan.detail_of(number) == spool::Detail::on;
    gpu_ns += 10'000'000;
    const trace::Step step{.number = number,
                           .start_ns = host_ns,
                           .duration_ns = has_detail ? 2'000'000 : 1'000'000,
                           .gpu_done_ns = gpu_ns - host_ns,
                           .has_detail = has_detail};
    host_ns = step.end_ns();
    governor.see(step);
    governor.see_gpu_time(step);
  }
  EXPECT_GT(governor.share(), 0.9);
}

TEST(ShareChange, ARecorderThatIsALittleLateGivesDetailToTheSameSteps) {
  constexpr std::int64_t quiet_steps = 6;
  for (std::int64_t earliest = 100; earliest < 400; ++earliest) {
    const auto change = ShareChange::plan(spool::Plan::whole_share / 4,
                                          spool::Plan::whole_share / 64, earliest, quiet_steps);
    ASSERT_GE(change.step, earliest);
    spool::Plan prompt;
    spool::Plan late;
    for (std::int64_t step = earliest; step < earliest + 100; ++step) {
      prompt.share = change.share_at(step);
      late.share = change.share_at(step - quiet_steps);
      ASSERT_EQ(prompt.is_in_share(step), late.is_in_share(step)) << step;
    }
  }
}

TEST(Plan, ASmallerShareIsPartOfALargerOne) {
  spool::Plan small;
  spool::Plan large;
  small.share = spool::Plan::whole_share / 100;
  large.share = spool::Plan::whole_share / 7;
  int in_small = 0;
  for (std::int64_t step = 0; step < 100'000; ++step) {
    if (!small.is_in_share(step)) continue;
    ++in_small;
    EXPECT_TRUE(large.is_in_share(step));
  }
  EXPECT_NEAR(in_small, 1000, 20);
}

}  // namespace
}  // namespace stepscope::recorder
