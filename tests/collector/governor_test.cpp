#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

#include "collector/probe/spool/control.h"
#include "collector/recorder/policy/overhead_governor.h"
#include "collector/recorder/policy/rare_phases.h"
#include "collector/recorder/policy/shared_budget.h"

namespace stepscope::recorder {
namespace {

constexpr double budget = 0.01;
constexpr Prices prices{.event = 1'000, .summary = 1'000};

// A job whose steps take a millisecond, and `cost` of that more with detail.
class Governed : public ::testing::Test {
 protected:
  // Returns the part of the time that went into detail.
  double run(int steps, double cost, double noise = 0) {
    double spent = 0;
    detailed = 0;
    for (const std::int64_t end = number + steps; number < end; ++number) {
      steer();
      const bool has_detail = plan.detail_of(number) == spool::Detail::on;
      const bool is_edge =
          !has_detail && (plan.is_in_share(number - 1) || plan.is_in_share(number + 1));
      const double added = (has_detail ? cost : 0) + (is_edge ? switching_cost : 0);
      const double length = 1 + added + noise * delay(chance);
      governor.see(
          {.number = number, .duration_ns = std::lround(1e6 * length), .has_detail = has_detail},
          std::lround(1e3 * cost * priced_part), prices);
      spent += added;
      detailed += has_detail ? 1 : 0;
    }
    return spent / steps;
  }

  void steer() { plan.share = std::lround(governor.share() * spool::Plan::whole_share); }

  OverheadGovernor governor{budget};
  spool::Plan plan;
  double priced_part = 1;     // Of the cost, that the events' price accounts for.
  double switching_cost = 0;  // Of the step before a window, and of the one after it.
  std::int64_t number = 0;
  int detailed = 0;  // In the latest run.
  std::mt19937 chance{1};
  std::exponential_distribution<> delay;
};

auto uses_the_budget() {
  return ::testing::AllOf(::testing::Gt(budget / 6), ::testing::Lt(budget));
}

TEST_F(Governed, SpendsAGoodPartOfTheBudget) { EXPECT_THAT(run(20000, 0.1), uses_the_budget()); }

TEST_F(Governed, StaysWithinItWhenDetailIsDear) { EXPECT_THAT(run(20000, 3), uses_the_budget()); }

TEST_F(Governed, IsNotStarvedByANoisyMachine) {
  EXPECT_THAT(run(20000, 0.1, 0.3), uses_the_budget());
}

TEST_F(Governed, PaysOffTheOpeningStepsBeforeAnyWindow) {
  run(400, 0.4);
  EXPECT_EQ(detailed, spool::Plan::opening_steps);
  run(2000, 0.4);
  EXPECT_GT(detailed, 0);
}

TEST_F(Governed, FindsOutThatThePriceIsFarTooLow) {
  priced_part = 0.1;
  EXPECT_THAT(run(20000, 0.3), uses_the_budget());
}

TEST_F(Governed, CountsWhatItCostsToWakeAndRestTheGpusTracer) {
  switching_cost = 1;
  EXPECT_THAT(run(20000, 0.02), uses_the_budget());
}

TEST_F(Governed, KeepsAllDetailIfThatCostsLessThanTheBudget) {
  run(2000, 0.008, 0.3);
  EXPECT_EQ(detailed, 2000);
}

TEST_F(Governed, FollowsAChangeOfTheCost) {
  run(2000, 0.001);
  EXPECT_THAT(run(20000, 0.5), uses_the_budget());
}

// Detail doubles the host's time for a step, which is a tenth of the GPU's.
TEST_F(Governed, ChargesNothingWhileTheHostStaysAheadOfTheGpu) {
  std::int64_t host_ns = 0;
  std::int64_t gpu_ns = 0;
  for (; number < 20000; ++number) {
    steer();
    const bool has_detail = plan.detail_of(number) == spool::Detail::on;
    gpu_ns += 10'000'000;
    const trace::Step step{.number = number,
                           .start_ns = host_ns,
                           .duration_ns = has_detail ? 2'000'000 : 1'000'000,
                           .gpu_done_ns = gpu_ns - host_ns,
                           .has_detail = has_detail};
    host_ns = step.end_ns();
    governor.see(step, 1000, prices);
    governor.see_gpu_time(step);
  }
  EXPECT_GT(governor.share(), 0.9);
}

// The steps that get detail, in a run in which `mark` makes some rare.
std::set<std::int64_t> rare_steps_with_detail(const auto& mark, bool can_afford = true) {
  RarePhases phases;
  spool::Control control;
  control.plan.share = 0;
  std::set<std::int64_t> found;
  for (std::int64_t number = 0; number < 1000; ++number) {
    trace::Step step{.number = number,
                     .duration_ns = 1000,
                     .has_detail = control.plan.detail_of(number) == spool::Detail::on};
    mark(step);
    if (step.has_detail) found.insert(number);
    if (const auto request = phases.see(step, [&](std::int64_t) { return can_afford; }))
      control.add_request(*request);
  }
  return found;
}

TEST(RarePhases, TheSecondEvaluationGetsDetailIfThatIsPaidFor) {
  const auto evaluate = [](trace::Step& step) {
    if (step.number % 100 == 0) step.evaluation_ns = 500;
  };
  EXPECT_THAT(rare_steps_with_detail(evaluate), ::testing::ElementsAre(199, 200, 201, 202));
  EXPECT_THAT(rare_steps_with_detail(evaluate, false), ::testing::IsEmpty());
}

TEST(RarePhases, ALongStepGetsDetailOnlyIfItKeepsABeat) {
  const auto roll_out = [](trace::Step& step) {
    if (step.number % 64 == 0) step.duration_ns = 50'000;
  };
  EXPECT_THAT(rare_steps_with_detail(roll_out), ::testing::ElementsAre(191, 192, 193, 194));
  const auto hiccup = [](trace::Step& step) {
    if (step.number == 30 || step.number == 110 || step.number == 500) step.duration_ns = 50'000;
  };
  EXPECT_THAT(rare_steps_with_detail(hiccup), ::testing::IsEmpty());
}

TEST(Plan, AShareChangesAtTheVeryStepThatWasAgreed) {
  spool::Plan plan;
  plan.change_share(0, spool::Plan::whole_share, 101);
  EXPECT_FALSE(plan.is_in_share(100));
  EXPECT_TRUE(plan.is_in_share(101));
}

TEST(Plan, WindowsKeepNoBeatWithTheLoop) {
  spool::Plan plan;
  plan.share = spool::Plan::whole_share / 64;
  int hits = 0;
  for (std::int64_t beat = 1; beat <= 6400; ++beat) hits += plan.is_in_share(256 * beat) ? 1 : 0;
  EXPECT_NEAR(hits, 100, 40);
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
  EXPECT_NEAR(in_small, 1000, 60);
}

}  // namespace
}  // namespace stepscope::recorder
