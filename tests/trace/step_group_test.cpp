#include "trace/model/step_group.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <span>

namespace stepscope::trace {
namespace {

// The GPU takes 1000 ns a step. The host takes 10, but waits for the GPU in each twentieth step.
std::vector<Step> steps_of_a_host_that_runs_ahead() {
  std::vector<Step> steps;
  for (std::int64_t number = 0, now_ns = 0; number < 205; ++number) {
    const std::int64_t done_ns = 1000 * (number + 1);
    const std::int64_t end_ns = number % 20 == 19 ? done_ns : now_ns + 10;
    steps.push_back({.number = number,
                     .start_ns = now_ns,
                     .duration_ns = end_ns - now_ns,
                     .gpu_done_ns = done_ns - now_ns});
    now_ns = end_ns;
  }
  return steps;
}

StepGroup group_of(std::span<const Step> steps) {
  StepGrouper grouper;
  for (const Step& step : steps) grouper.add(step);
  return grouper.take();
}

TEST(StepGroups, KeepThePaceOfTheGpu) {
  const std::vector<Step> steps = steps_of_a_host_that_runs_ahead();
  const StepGroup group = group_of(steps);
  ASSERT_TRUE(is_sound(group));
  std::vector<Step> estimated;
  estimate_steps(group, estimated);

  ASSERT_EQ(estimated.size(), steps.size());
  std::int64_t host_ns = 0;
  for (const Step& step : estimated) {
    EXPECT_EQ(step.start_ns + step.gpu_done_ns, 1000 * (step.number + 1));
    EXPECT_EQ(step.start_ns, host_ns);
    EXPECT_GE(step.gpu_done_ns, step.duration_ns);
    host_ns = step.end_ns();
  }
  EXPECT_EQ(host_ns, steps.back().end_ns());
}

TEST(StepGroups, GiveTheirCheckpointsBackToTheSlowSteps) {
  std::vector<Step> steps;
  for (std::int64_t number = 0; number < 100; ++number) {
    const std::int64_t saving_ns = number % 25 == 0 ? 500 : 0;
    steps.push_back({.number = number,
                     .start_ns = steps.empty() ? 0 : steps.back().end_ns(),
                     .duration_ns = 100 + saving_ns,
                     .garbage_collection_ns = 3,
                     .checkpoint_ns = saving_ns});
  }
  std::vector<Step> estimated;
  estimate_steps(group_of(steps), estimated);

  std::int64_t collecting_ns = 0;
  for (const Step& step : estimated) {
    EXPECT_EQ(step.checkpoint_ns, step.duration_ns - 100);
    EXPECT_EQ(step.evaluation_ns, absent);
    collecting_ns += step.garbage_collection_ns;
  }
  EXPECT_EQ(collecting_ns, 300);
}

TEST(StepGroups, AddUpToTheGroupOfAllTheirSteps) {
  const std::vector<Step> steps = steps_of_a_host_that_runs_ahead();
  StepGrouper grouper;
  grouper.add(group_of(std::span{steps}.first(33)));
  grouper.add(steps[33]);
  grouper.add(group_of(std::span{steps}.subspan(34)));
  EXPECT_EQ(grouper.take(), group_of(steps));
}

TEST(StepGroups, InventNoGpuTimes) {
  std::vector<Step> steps = steps_of_a_host_that_runs_ahead();
  for (Step& step : std::span{steps}.first(40)) step.gpu_done_ns = absent;
  const StepGroup without = group_of(std::span{steps}.first(40));
  std::vector<Step> estimated;
  estimate_steps(without, estimated);
  EXPECT_THAT(estimated, testing::Each(testing::Field(&Step::gpu_done_ns, absent)));

  StepGrouper grouper;
  grouper.add(without);
  grouper.add(group_of(std::span{steps}.subspan(40)));
  const StepGroup mixed = grouper.take();
  EXPECT_TRUE(is_sound(mixed));
  EXPECT_EQ(mixed.gpu_done_ns, 205'000);
}

TEST(StepGroups, WhoseCostsContradictThemAreNotSound) {
  StepGroup group = group_of(steps_of_a_host_that_runs_ahead());
  for (const char* costs : {"", "[[205,1]]", "[[204,999999999]]"}) {
    group.costs = costs;
    EXPECT_FALSE(is_sound(group)) << costs;
  }
}

}  // namespace
}  // namespace stepscope::trace
