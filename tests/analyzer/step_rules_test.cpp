#include "tests/analyzer/steps_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;

class StepRule : public Loop {
 protected:
  Status status_of(std::string_view rule) {
    const Report whole = report();
    const auto found = std::ranges::find(whole.findings, rule, &Finding::rule);
    if (found != whole.findings.end()) finding = *found;
    return std::ranges::find(whole.rules, rule, &RuleStatus::rule)->status;
  }

  Finding finding;
};

class SlowStep : public StepRule {
 protected:
  Status status() { return status_of("slow-step"); }
};

TEST_F(SlowStep, SavesWhatTheStepTookBeyondTheMedian) {
  train_steps({10, 10, 10, 10, 10, 10, 210, 10, 10, 10});
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(finding.summary, HasSubstr("200 ms more in mm"));
  EXPECT_EQ(finding.observed_ns, 200 * ms);
  EXPECT_NEAR(finding.saving_ns_per_step.value_or(0), 20 * ms, 0.1 * ms);
}

TEST_F(SlowStep, IsNotAHiccup) {
  train_steps({4, 4, 4, 4, 4, 24, 4, 4, 4, 4});
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStep, IsNotTheLongestOfManyHiccups) {
  train_steps({4, 4, 30, 4, 4, 70, 4, 4, 12, 4, 4, 4, 50, 4});
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStep, MayBeAsShortAsAHiccupIfItsWorkDiffers) {
  train_steps({4, 4, 4, 4, 4});
  run("plot", 20, trace::Kind::range);
  train_steps({4, 4, 4, 4, 4});
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(finding.summary, HasSubstr("plot, which the median step does not run"));
}

TEST_F(SlowStep, IsACheckpointThatWritesBetweenItsOperators) {
  train_steps({4, 4, 4, 4, 4});
  run("detach");
  now_ms += 20;
  train_steps({4, 4, 4, 4, 4});
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(finding.summary, HasSubstr("20.0 ms more outside any operator, after detach"));
}

TEST_F(SlowStep, IsNotAHiccupBetweenTheUsualOperators) {
  for (int step = 0; step < 10; ++step) {
    run("detach");
    if (step == 5) now_ms += 20;
    train_steps({4});
  }
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStep, IsNotAHiccupInWorkThatManyStepsDo) {
  for (int step = 0; step < 12; ++step) {
    if (step % 3 == 1) run("log", step == 7 ? 20 : 1);
    train_steps({4});
  }
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStep, MustCostEnoughOverall) {
  for (int step = 0; step < 300; ++step) train_steps({step == 200 ? 70 : 10});
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStep, AStallCountsWhateverItsShare) {
  for (int step = 0; step < 300; ++step) train_steps({step == 200 ? 110 : 10});
  EXPECT_EQ(status(), Status::finding);
}

TEST_F(SlowStep, InALongRunEvenAShortStallStandsApart) {
  for (int step = 0; step < 11'000; ++step) train_steps({step == 7000 ? 30 : 3});
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(finding.summary, HasSubstr("27.0 ms more in mm"));
}

TEST_F(SlowStep, IsNotWarmup) {
  train_steps({500, 10, 10, 10, 10, 10});
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStep, IsNotTheStepThatWaitsForTheQueue) {
  for (int step = 1; step <= 20; ++step) {
    kernel("gemm", 50);
    run("launching");
    if (step % 5 == 0) sync();
    mark();
  }
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStep, NamesTheKernelAndNotTheWaitForIt) {
  for (int step = 0; step < 10; ++step) {
    kernel("sort", step == 6 ? 110 : 10);
    ++now_ms;
    sync();
    mark();
  }
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(finding.summary, HasSubstr("100 ms more in sort"));
  EXPECT_NEAR(finding.saving_alone_ns_per_step.value_or(0), 10 * ms, 0.1 * ms);
}

TEST_F(SlowStep, IsNotTheUpdateAfterMicroBatches) {
  for (int step = 1; step <= 16; ++step) {
    forward();
    backward();
    if (step % 4 == 0) update("Adam", 9);
    mark();
  }
  EXPECT_EQ(status(), Status::clean);
}

class SlowStepOfAGan : public SlowStep {
 protected:
  // Every fifth step trains the generator too.
  void train_gan(std::string_view generator, int stalled_step = -1) {
    for (int step = 0; step < 40; ++step) {
      if (step % 5 == 4) train(60, generator);
      train(step == stalled_step ? 208 : 8);
      mark();
    }
  }
};

TEST_F(SlowStepOfAGan, IsNotTheGeneratorsTurn) {
  train_gan("RMSprop");
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStepOfAGan, IsNotTheTurnOfAnOptimizerOfTheSameClass) {
  train_gan("Adam");
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(SlowStepOfAGan, IsAStallInTheCriticsStep) {
  train_gan("RMSprop", 22);
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(finding.observed_ns, 200 * ms);
}

TEST_F(SlowStepOfAGan, IsAStallInTheGeneratorsTurn) {
  train_gan("RMSprop", 24);
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(finding.observed_ns, 200 * ms);
}

TEST_F(SlowStepOfAGan, IsAStallAmongStepsThatVary) {
  for (int step = 0; step < 40; ++step) {
    if (step % 5 == 4) train(60 - step / 5, "RMSprop");
    train(step == 24 ? 300 : 8 + step % 5);
    mark();
  }
  EXPECT_EQ(status(), Status::finding);
}

TEST_F(SlowStep, NeedsThreeSteps) {
  train_steps({10, 500});
  EXPECT_EQ(status(), Status::not_checked);
}

class MiscountedSteps : public StepRule {
 protected:
  Status status() { return status_of("miscounted-steps"); }
};

TEST_F(MiscountedSteps, AMarkForEachOfTwoOptimizers) {
  for (int step = 0; step < 6; ++step) {
    train(8, step % 2 == 0 ? "SGD" : "Adam");
    mark();
  }
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(finding.summary, HasSubstr("takes 20.0 ms, not 10.0 ms"));
}

TEST_F(MiscountedSteps, AMarkBetweenForwardAndBackward) {
  for (int turn = 0; turn < 3; ++turn) {
    forward();
    mark();
    backward();
    update();
    mark();
  }
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(finding.title, "Each iteration is counted as 2 steps");
}

TEST_F(MiscountedSteps, AMarkForEveryThirdIteration) {
  for (int turn = 1; turn <= 9; ++turn) {
    train();
    if (turn % 3 == 0) mark();
  }
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(finding.title, "Each step holds 3 iterations");
}

TEST_F(MiscountedSteps, AccumulationMayMarkEachMicroBatch) {
  for (int batch = 1; batch <= 12; ++batch) {
    forward();
    backward();
    if (batch % 2 == 0) update("Adam", 9);
    mark();
  }
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(MiscountedSteps, AccumulationMayMarkEachUpdate) {
  for (int step = 0; step < 6; ++step) {
    forward();
    backward();
    train_steps({3});
  }
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(MiscountedSteps, OneOptimizerMayStepMoreOftenThanAnother) {
  for (int step = 0; step < 4; ++step) {
    for (int critic = 0; critic < 5; ++critic) train(1, "RMSprop");
    train_steps({3});
  }
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(MiscountedSteps, NeedMarkers) {
  for (int step = 0; step < 6; ++step) train();
  EXPECT_EQ(status(), Status::not_checked);
}

}  // namespace
}  // namespace stepscope::analyzer
