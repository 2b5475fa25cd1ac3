#include "tests/analyzer/ranks/nccl_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;

constexpr std::string_view bubble = "pipeline-bubble";

struct Layout {
  std::vector<double> work_ms;  // Of each stage in a step. A third of it is forward.
  std::size_t micro_batches = 1;
  std::size_t replicas = 1;
  std::optional<std::size_t> only_rank;
  bool takes_turns = false;  // Only one micro-batch is under way at a time.
  bool marks_steps = true;
  bool has_thin_product = false;  // It takes a hundredth of each forward pass.
};

// The schedule 1F1B, on ranks whose sends and receives have no labels.
class Pipelines : public NcclJob {
 protected:
  void run(const Layout& layout) {
    const std::vector<std::vector<Task>> tasks = schedule(layout);
    const double step_ms = tasks.front().back().end_ms + 0.2;
    const std::size_t world = tasks.size() * layout.replicas;
    for (std::size_t number = 0; number < world; ++number) {
      if (layout.only_rank.value_or(number) != number) continue;
      NcclRank& rank =
          add_rank(static_cast<std::int64_t>(number), static_cast<std::int64_t>(world));
      for (int step = 0; step < 5; ++step) {
        add_step(rank, tasks[number / layout.replicas], step * step_ms, layout.has_thin_product);
        rank.end_step(layout.marks_steps);
      }
    }
  }

 private:
  struct Task {
    bool is_backward = false;
    std::size_t micro_batch = 0;
    double start_ms = 0;
    double end_ms = 0;
  };
  static constexpr double transfer_ms = 0.05;

  static std::vector<Task> order_of(const Layout& layout, std::size_t stage) {
    const std::size_t count = layout.micro_batches;
    const std::size_t lead = layout.takes_turns ? 0 : layout.work_ms.size() - 1 - stage;
    std::vector<Task> tasks;
    for (std::size_t at = 0; at < count + lead; ++at) {
      if (at < count) tasks.push_back({false, at});
      if (at >= lead) tasks.push_back({true, at - lead});
    }
    return tasks;
  }

  // Each round lets the times settle one task further.
  static std::vector<std::vector<Task>> schedule(const Layout& layout) {
    const std::size_t stages = layout.work_ms.size();
    std::vector<std::vector<Task>> tasks(stages);
    for (std::size_t stage = 0; stage < stages; ++stage) tasks[stage] = order_of(layout, stage);
    std::map<std::tuple<std::size_t, bool, std::size_t>, double> ends_ms;
    for (std::size_t round = 0; round < 2 * stages * stages * layout.micro_batches; ++round) {
      const std::size_t stage = round % stages;
      const double forward_ms =
          layout.work_ms[stage] / 3 / static_cast<double>(layout.micro_batches);
      double now_ms = 0;
      for (Task& task : tasks[stage]) {
        const std::size_t source = task.is_backward ? stage + 1 : stage - 1;
        task.start_ms =
            std::max(now_ms, ends_ms[{source, task.is_backward, task.micro_batch}]) + transfer_ms;
        now_ms = task.end_ms = task.start_ms + forward_ms * (task.is_backward ? 2 : 1);
        ends_ms[{stage, task.is_backward, task.micro_batch}] = now_ms;
      }
    }
    return tasks;
  }

  static void add_step(NcclRank& rank, const std::vector<Task>& tasks, double start_ms,
                       bool has_thin_product) {
    std::vector<std::int64_t> products;
    for (const Task& task : tasks) {
      rank.exchange_until(start_ms + task.start_ms);
      if (task.is_backward) {
        rank.backward(products[task.micro_batch], task.end_ms - task.start_ms);
      } else {
        const double thin_ms = has_thin_product ? (task.end_ms - task.start_ms) / 100 : 0;
        if (has_thin_product) rank.thin_product(thin_ms);
        products.push_back(rank.product(task.end_ms - task.start_ms - thin_ms));
      }
    }
    rank.exchange_until(rank.gpu_ms() + transfer_ms);
    rank.update();
  }
};

TEST_F(Pipelines, FewMicroBatchesLeaveABubble) {
  run({.work_ms = {60, 60, 60, 60}, .micro_batches = 4});
  const Finding& first = report().findings.at(0);
  EXPECT_EQ(first.rule, bubble);
  EXPECT_THAT(first.summary, HasSubstr("4 stages and 4 micro-batches"));
  EXPECT_THAT(first.fix, HasSubstr("16 micro-batches"));
  EXPECT_THAT(first.saving_ns_per_step, is_near_ms(180.0 / 4 - 180.0 / 16, 1));
  EXPECT_EQ(status_of("exposed-communication"), Status::clean);
}

TEST_F(Pipelines, ASmallProductDoesNotMakeAllWorkAFixedCost) {
  run({.work_ms = {60, 60, 60, 60}, .micro_batches = 4, .has_thin_product = true});
  EXPECT_THAT(finding_of(bubble).fix, HasSubstr("Cut each batch into 16"));
}

TEST_F(Pipelines, StagesShowTheShapeWhereSendsNameNoPeer) {
  run({.work_ms = {60, 60, 60, 60}, .micro_batches = 4});
  ASSERT_EQ(report().job.shape.size(), 1);
  EXPECT_EQ(report().job.shape.front().axis, Axis::pipeline);
  EXPECT_EQ(report().job.shape.front().size, 4);
}

TEST_F(Pipelines, AFullOneIsClean) {
  run({.work_ms = {60, 60, 60, 60}, .micro_batches = 16});
  for (const char* rule : {"pipeline-bubble", "exposed-communication", "miscounted-steps"})
    EXPECT_EQ(status_of(rule), Status::clean) << rule;
}

TEST_F(Pipelines, AHeavierStageIsNamedAmongItsReplicas) {
  run({.work_ms = {60, 60, 60, 100}, .micro_batches = 16, .replicas = 2});
  const Finding& first = report().findings.at(0);
  EXPECT_EQ(first.rule, bubble);
  EXPECT_GE(first.rank, 6);
  EXPECT_THAT(first.fix, HasSubstr("Lighten stage 3"));
  EXPECT_THAT(first.fix, HasSubstr("30% of its work"));
  EXPECT_THAT(first.saving_ns_per_step, is_near_ms((100 + 180.0 / 16) - (70 + 210.0 / 16)));
}

TEST_F(Pipelines, StagesThatTakeTurnsNeedASchedule) {
  run({.work_ms = {60, 60}, .micro_batches = 8, .takes_turns = true});
  EXPECT_THAT(finding_of(bubble).fix, HasSubstr("1F1B"));
  EXPECT_THAT(finding_of(bubble).saving_ns_per_step, is_near_ms(60 - 60.0 / 8, 1));
}

TEST_F(Pipelines, OneRankShowsTheBubble) {
  run({.work_ms = {60, 60, 60, 60}, .micro_batches = 2, .only_rank = 0});
  EXPECT_THAT(finding_of(bubble).summary, HasSubstr("4 stages and 2 micro-batches"));
  EXPECT_TRUE(finding_of(bubble).doubt);
}

TEST_F(Pipelines, OneRankIsNotBlamedForAStageThatIsMissing) {
  run({.work_ms = {60, 120}, .micro_batches = 8, .only_rank = 0});
  EXPECT_THAT(finding_of(bubble).fix, HasSubstr("Lighten a stage without a trace"));
}

TEST_F(Pipelines, AStepHoldsAllOfItsMicroBatchesWithoutMarkersToo) {
  run({.work_ms = {60, 60}, .micro_batches = 2, .marks_steps = false});
  for (const RankReport& rank : report().ranks) EXPECT_EQ(rank.steps.size(), 5);
  EXPECT_THAT(finding_of(bubble).summary, HasSubstr("2 stages and 2 micro-batches"));
}

TEST_F(Pipelines, WorkersThatFetchWeightsAndSendGradientsAreNone) {
  for (const int number : {0, 1}) {
    NcclRank& rank = add_rank(number, 2);
    for (int step = 0; step < 4; ++step) {
      rank.exchange_until(rank.gpu_ms() + 30);
      rank.backward(rank.product(2 + 10 * number), 4);
      rank.exchange_until(rank.gpu_ms() + 11 - 10 * number);
      rank.update();
      rank.end_step();
    }
  }
  EXPECT_EQ(status_of(bubble), Status::clean);
}

TEST_F(Pipelines, RingAttentionIsNone) {
  steps_of([](NcclRank& rank) {
    const auto pass_on = [&] { rank.exchange_until(rank.gpu_ms() + 3); };
    std::vector<std::int64_t> layers;
    for (int layer = 0; layer < 4; ++layer) {
      rank.product(2);
      layers.push_back(rank.function("RingAttention", pass_on));
    }
    for (const std::int64_t layer : layers | std::views::reverse)
      rank.node("RingAttentionBackward", layer, pass_on);
  });
  EXPECT_EQ(status_of(bubble), Status::clean);
  EXPECT_EQ(status_of("exposed-communication"), Status::finding);
}

}  // namespace
}  // namespace stepscope::analyzer
