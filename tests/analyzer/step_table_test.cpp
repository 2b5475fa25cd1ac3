// What a step costs, and which steps can be trusted.
#include "outline/outline.h"
#include "tests/analyzer/steps_fixture.h"
#include "trace/model/standstill.h"

namespace stepscope::analyzer {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using trace::Kind;
using trace::Role;

class Table : public Loop {
 protected:
  enum class Timed : std::uint8_t { no, yes };

  // Ends a step of which only the summary was kept.
  void summarize(Timed timed = Timed::no) {
    const std::int64_t done_ms = std::max(gpu_free_ms, now_ms) - marked_ms;
    job.sink.add(trace::Step{.number = marks++,
                             .start_ns = marked_ms * ms,
                             .duration_ns = (now_ms - marked_ms) * ms,
                             .gpu_done_ns = timed == Timed::yes ? done_ms * ms : trace::absent,
                             .source = job.source,
                             .has_detail = false});
    marked_ms = now_ms;
  }
  // The host queues it in 1 ms, and the GPU needs 20.
  void queue_step() {
    kernel("gemm", 20);
    run("mm");
    mark();
  }
  void queue_unseen() {
    gpu_free_ms = std::max(gpu_free_ms, now_ms) + 20;
    ++now_ms;
  }
  bool finds_slow_step() {
    result = report();
    return std::ranges::count(result.findings, "slow-step", &Finding::rule) > 0;
  }

  Report result;
};

TEST_F(Table, StepTimesLeaveOutWarmup) {
  train_steps({900, 10, 10, 10, 10, 10});
  EXPECT_EQ(first_rank().step_times->p95_ns, 10 * ms);
}

TEST_F(Table, WarmupStaysOutOfStepTimesWhereOnlyItHasDetail) {
  train_steps({900});
  for (int step = 0; step < 9; ++step) {
    now_ms += 10;
    summarize();
  }
  EXPECT_FALSE(finds_slow_step());
  EXPECT_EQ(result.ranks.at(0).step_times->p95_ns, 10 * ms);
  EXPECT_EQ(result.ranks.at(0).steady_steps, 1);
}

TEST_F(Table, AStepLastsUntilItsKernelsAreDone) {
  for (int step = 0; step < 6; ++step) queue_step();
  result = report();
  EXPECT_EQ(result.ranks.at(0).step_times->median_ns, 20 * ms);
  EXPECT_EQ(result.ranks.at(0).parts.by_step.at(3)[Part::compute], 20 * ms);
  EXPECT_THAT(outline::step_notes(result), Contains(HasSubstr("queues a step in 1.00 ms")));
}

class HostAhead : public Table, public testing::WithParamInterface<bool> {
 protected:
  // Every fiftieth step reads the loss, and only the first few have detail.
  void train_with_stall(std::int64_t stall_ms) {
    for (int step = 0; step < 500; ++step) {
      if (step < 4) {
        queue_step();
        continue;
      }
      queue_unseen();
      if (step % 50 == 49) now_ms = gpu_free_ms + (step == 249 ? stall_ms : 0);
      summarize(GetParam() ? Timed::yes : Timed::no);
    }
  }
};

TEST_P(HostAhead, StepsThatSyncAreNotSlow) {
  train_with_stall(0);
  EXPECT_FALSE(finds_slow_step());
  EXPECT_THAT(result.ranks.at(0).step_costs_ns, Each(20 * ms));
  EXPECT_THAT(result.ranks.at(0).explained_steps, IsEmpty());
}

TEST_P(HostAhead, ARealStallStillIs) {
  train_with_stall(3000);
  EXPECT_TRUE(finds_slow_step());
  EXPECT_EQ(result.ranks.at(0).step_costs_ns.at(249), 3020 * ms);
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutGpuTimes, HostAhead, testing::Bool());

TEST_F(Table, AWindowFarAheadOfTheGpuShowsItsOwnWork) {
  for (int step = 0; step < 30; ++step) {
    queue_unseen();
    summarize();
  }
  job.on_gpu("earlier", (gpu_free_ms - 20) * ms, gpu_free_ms * ms, {.stream = 7});
  for (int step = 0; step < 4; ++step) queue_step();
  result = report();
  const RankReport& rank = result.ranks.at(0);
  EXPECT_EQ(rank.parts.steady_ns[Part::compute], 80 * ms);
  EXPECT_EQ(rank.parts.steady_ns[Part::untraced], 0);
  EXPECT_EQ(rank.step_times->median_ns, 20 * ms);
  EXPECT_EQ(result.totals.kernels, 4);
  EXPECT_THAT(rank.kernels, ElementsAre(Field(&NamedTotal::name, "gemm")));
}

class MissingKernels : public Table {
 protected:
  enum class Shows : std::uint8_t { operators, launches, kernels };

  void steps(int count, Shows shows) {
    for (int step = 0; step < count; ++step) {
      job.span("mm", now_ms * ms, (now_ms + 10) * ms);
      if (shows != Shows::operators) {
        job.sink.add(trace::Span{.start_ns = now_ms * ms,
                                 .duration_ns = 1,
                                 .correlation = ++correlation,
                                 .thread = job.thread,
                                 .site = job.site("launch", Kind::runtime, Role::launch)});
      }
      if (shows == Shows::kernels)
        job.on_gpu("gemm", now_ms * ms, (now_ms + 10) * ms, {.correlation = correlation});
      now_ms += 10;
      mark();
    }
  }
  void expect_left_out() {
    result = report();
    const RankReport& rank = result.ranks.at(0);
    EXPECT_EQ(rank.steady_steps, 3);
    EXPECT_EQ(rank.step_facts.back().detail, StepDetail::no_gpu_records);
    EXPECT_EQ(outline::step_shares(rank).at(0).text, "compute 100%");
    EXPECT_THAT(outline::step_notes(result), Contains(HasSubstr("of 9 steps (3 to 11)")));
  }
  void expect_untraced() {
    result = report();
    EXPECT_EQ(result.ranks.at(0).parts.steady_ns[Part::untraced], 50 * ms);
    EXPECT_EQ(outline::headline(result).at(0), "no GPU records");
  }
};

TEST_F(MissingKernels, AfterAKillTheLastStepsAreLeftOut) {
  steps(3, Shows::kernels);
  steps(9, Shows::launches);
  expect_left_out();
}

TEST_F(MissingKernels, SoAreThoseAfterAnotherProfilerTookOver) {
  steps(3, Shows::kernels);
  steps(9, Shows::operators);
  expect_left_out();
}

TEST_F(MissingKernels, WithOnlyLaunchesTheTimeIsUntraced) {
  steps(5, Shows::launches);
  expect_untraced();
}

TEST_F(MissingKernels, MemoryOnAGpuShowsThatItIsNoJobOfTheCpu) {
  job.sink.add(trace::MemoryEvent{.bytes = 1 << 20, .thread = job.thread, .device = job.gpu});
  steps(5, Shows::operators);
  expect_untraced();
}

TEST_F(MissingKernels, AStepThatOnlyUsesTheHostLacksNothing) {
  steps(3, Shows::kernels);
  run("save", 10);
  mark();
  EXPECT_THAT(first_rank().step_facts, Each(Field(&StepFacts::detail, StepDetail::whole)));
}

TEST_F(MissingKernels, TheHostsPeakIsNotTheHeadlineOfAGpu) {
  job.memory({.bytes = 8});
  steps(3, Shows::kernels);
  EXPECT_THAT(outline::headline(report()), Not(Contains(HasSubstr("peak 8"))));
}

class EmptyMarkers : public Table {
 protected:
  void tick() {
    job.step(2 + marks++, now_ms * ms, (now_ms + 1) * ms);
    ++now_ms;
  }
  void expect_whole_iterations() {
    const RankReport rank = first_rank();
    EXPECT_THAT(rank.step_costs_ns, ElementsAre(31 * ms, 31 * ms, 31 * ms, 31 * ms));
    EXPECT_EQ(rank.steps.at(0).number, 2);
  }
};

TEST_F(EmptyMarkers, EndTheStepsThatLieBetweenThem) {
  for (int step = 0; step < 4; ++step) {
    train(28);
    tick();
  }
  expect_whole_iterations();
}

TEST_F(EmptyMarkers, OrBeginThem) {
  for (int step = 0; step < 4; ++step) {
    tick();
    train(28);
  }
  expect_whole_iterations();
}

TEST_F(EmptyMarkers, OneAloneGivesWayToTheUpdates) {
  for (int step = 0; step < 3; ++step) train(28);
  tick();
  EXPECT_THAT(first_rank().step_costs_ns, ElementsAre(30 * ms, 30 * ms, 30 * ms));
}

class Layers : public Table {
 protected:
  void kernels(std::initializer_list<const char*> names, int count = 1) {
    for (int each = 0; each < count; ++each) {
      for (const char* name : names) {
        kernel(name, 1);
        ++now_ms;
      }
    }
  }
};

TEST_F(Layers, OfSeveralPassesGiveWayToThePasses) {
  for (int pass = 0; pass < 4; ++pass) {
    kernels({"indexSelectLargeIndex"});
    kernels({"norm", "sgemm", "rope", "silu"}, 32);
  }
  EXPECT_THAT(first_rank().step_costs_ns, testing::AllOf(testing::SizeIs(4), Each(129 * ms)));
}

TEST_F(Layers, OfABackwardPassAreNoSteps) {
  kernels({"sgemm_nn", "gelu", "norm"}, 12);
  kernels({"sgemm_tn", "sgemm_nt", "gelu_backward", "norm_backward", "sum", "add"}, 12);
  EXPECT_THAT(first_rank().steps, IsEmpty());
}

TEST_F(Layers, ThatEachSyncAreKnownByTheirRanges) {
  for (int layer = 0; layer < 8; ++layer) {
    run("unshard (blocks." + std::to_string(layer) + ")", 1, Kind::range);
    for (const char* name : {"norm", "linear", "gelu", "route"}) run(name);
    run("synchronize", 1, Kind::runtime, Role::sync);
  }
  EXPECT_THAT(first_rank().steps, IsEmpty());
}

TEST_F(Layers, InASliceOfOnePassAreKnownByTheirOneAttention) {
  kernels({"norm", "sgemm_q", "flash_fwd_kernel", "sgemm_o", "sgemm_up", "sgemm_down"}, 12);
  EXPECT_THAT(first_rank().steps, IsEmpty());
}

TEST_F(Table, OptimizersThatTakeLongTurnsEachEndTheirSteps) {
  for (int step = 0; step < 24; ++step) train(8, step / 6 % 2 == 0 ? "Adam" : "SGD");
  EXPECT_THAT(first_rank().step_costs_ns, testing::AllOf(testing::SizeIs(24), Each(10 * ms)));
}

class Rollouts : public Table {
 protected:
  // Ten updates follow each 200 calls of the model.
  void cycles(int count, std::string_view shapes = "[[1,4]]") {
    for (int cycle = 0; cycle < count; ++cycle) {
      for (int call = 0; call < 200; ++call) forward(10, shapes);
      updates();
    }
  }
  void updates() {
    for (int step = 0; step < 10; ++step) {
      forward(8, "[[64,4]]");
      backward();
      update();
      mark();
    }
  }
};

TEST_F(Rollouts, AreNoSlowSteps) {
  cycles(5);
  EXPECT_FALSE(finds_slow_step());
  EXPECT_THAT(outline::step_notes(result), Contains(HasSubstr("5 steps also run the model")));
}

TEST_F(Rollouts, WithoutDetailAreKnownByTheirBeat) {
  cycles(1);
  for (int step = 10; step < 100; ++step) {
    now_ms += step % 10 == 0 || step == 55 ? 2010 : 10;
    summarize();
  }
  EXPECT_TRUE(finds_slow_step());
  EXPECT_THAT(result.findings,
              Contains(Field(&Finding::title, "Step 55 is far slower than the rest")));
}

TEST_F(Rollouts, AreNotEvaluationsOnBatchesLikeThoseOfTraining) {
  cycles(5, "[[64,4]]");
  EXPECT_TRUE(finds_slow_step());
}

TEST_F(Rollouts, AreNotSamplesDrawnAfterSomeTraining) {
  updates();
  cycles(4);
  EXPECT_TRUE(finds_slow_step());
}

TEST_F(Table, AStepThatATimeoutEndedAfterAHangIsSetApart) {
  train_steps({10, 10, 10, 10, 10, 10, 20'000});
  trace::note_standstill(job.catalog.sources[job.source], {.last_step = marks - 2});
  EXPECT_FALSE(finds_slow_step());
  EXPECT_EQ(result.ranks.at(0).step_times->p95_ns, 10 * ms);
}

}  // namespace
}  // namespace stepscope::analyzer
