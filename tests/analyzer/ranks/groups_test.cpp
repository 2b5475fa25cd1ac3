// Jobs with several process groups. Each answer is worked out on paper.
#include "analyzer/rules/echo.h"
#include "dialects/parallelism.h"
#include "tests/analyzer/ranks/simulated_job.h"

namespace stepscope::analyzer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Groups : public SimulatedJob {
 protected:
  static constexpr int steps = 8;

  // Rows of `width` ranks divide the layers, and columns the data.
  void add_grid_step(std::int64_t width, const std::vector<double>& work_ms,
                     const std::function<double(const Ranks&)>& transfer_ms = {}) {
    const std::int64_t all = std::ssize(work_ms);
    const auto meet_every = [&](std::int64_t first, std::int64_t stride, std::int64_t count) {
      Ranks ranks;
      for (std::int64_t at = 0; at < count; ++at) ranks.push_back(first + at * stride);
      meet(ranks, {.transfer_ms = transfer_ms ? transfer_ms(ranks) : 1});
    };
    for (std::int64_t rank = 0; rank < all; ++rank) compute(rank, work_ms[rank]);
    for (int layer = 0; layer < 3; ++layer) {
      for (std::int64_t first = 0; first < all; first += width) meet_every(first, 1, width);
    }
    backward_all(5);
    for (std::int64_t first = 0; first < width; ++first) meet_every(first, width, all / width);
    end_step();
  }
  void run_grid(std::int64_t width, const std::vector<double>& work_ms) {
    for (int step = 0; step < steps; ++step) add_grid_step(width, work_ms);
    run();
  }
  void run_turns(std::int64_t long_flops) {
    start(2);
    for (int step = 0; step < steps; ++step) {
      compute(step % 2, 40, long_flops);
      compute(1 - step % 2, 20, 1000);
      meet({0, 1});
      end_step();
    }
    run();
  }
};

TEST_F(Groups, AWaitIsFollowedToTheRankThatBeganIt) {
  start(4);
  run_grid(2, {10, 10, 10, 40});
  const Finding& first = report.findings.at(0);
  EXPECT_EQ(first.rule, "straggler");
  EXPECT_EQ(first.rank, 3);
  EXPECT_THAT(*first.saving_ns_per_step, is_about_ms(30));
  EXPECT_THAT(first.summary, HasSubstr("by 30.0 ms a step"));
  EXPECT_THAT(first.summary, HasSubstr("also reaches rank 0."));
  EXPECT_EQ(of(0).waited_for.at(0).rank, 2);
  EXPECT_EQ(of(2).caused_waiting_ns, 0);
  EXPECT_EQ(of(3).caused_waiting_ns, 3 * of(0).waiting_ns);
}

TEST_F(Groups, NoAdviceNamesARankThatPassedTheWaitOn) {
  start(4);
  run_grid(2, {10, 10, 10, 90});
  EXPECT_EQ(of(0).held_up_by, 3);
  for (const Finding& each : report.findings)
    EXPECT_THAT(each.fix, testing::Not(HasSubstr("rank 2")));
}

TEST_F(Groups, WaitingForAStragglerIsNoSecondFinding) {
  start(4);
  run_grid(2, {60, 60, 60, 120});
  EXPECT_TRUE(is_echo(finding("exposed-communication")));
  EXPECT_EQ(report.plan.stages.size(), 1);
}

TEST_F(Groups, RanksThatOnlyPassAWaitOnAreNotLate) {
  start(8);
  run_grid(4, {10, 10, 10, 10, 10, 40, 10, 10});
  EXPECT_EQ(finding("straggler").rank, 5);
  EXPECT_EQ(finding("straggler").title, "One rank keeps the others waiting");
}

TEST_F(Groups, GroupsThatTheTraceDoesNotNameInventNoSkew) {
  names_groups = false;
  start(4);
  run_grid(2, {10, 10, 10, 40});
  for (const std::int64_t rank : {0, 1, 2, 3}) EXPECT_EQ(of(rank).clock_skew_ns, 0);
  EXPECT_THAT(shape(), testing::Not(HasSubstr("data 4")));
  EXPECT_EQ(finding("straggler").rank, 3);
  EXPECT_EQ(finding("straggler").title, "One rank keeps the others waiting");
}

TEST_F(Groups, ASlowMachineIsNamed) {
  start(4, 2);
  run_grid(2, {10, 10, 40, 40});
  EXPECT_THAT(finding("straggler").summary, HasSubstr("on node1"));
  EXPECT_THAT(finding("straggler").summary, HasSubstr("All 2 late ranks are on that machine"));
}

TEST_F(Groups, NobodyIsBlamedForTheWaitOfAMissingRank) {
  untraced = {3};
  start(4);
  run_grid(2, {10, 10, 10, 40});
  EXPECT_EQ(status("straggler"), Status::not_checked);
  EXPECT_EQ(of(2).caused_waiting_ns, 0);
  EXPECT_GT(of(0).unexplained_ns + of(2).unexplained_ns, 0);
  EXPECT_THAT(report.job.lacks, ElementsAre(HasSubstr("(rank 3)")));
}

TEST_F(Groups, NorIsTheSecondSlowestOfItsGroup) {
  untraced = {3};
  start(4);
  run_grid(4, {10, 10, 22, 40});
  EXPECT_EQ(status("straggler"), Status::not_checked);
}

TEST_F(Groups, ARankThatReleasesTheOthersIsLateThoughAnotherIsMissing) {
  untraced = {0};
  start(4);
  run_grid(4, {10, 10, 10, 40});
  EXPECT_EQ(finding("straggler").rank, 3);
}

TEST_F(Groups, ClocksMinutesApartArePutInLine) {
  start(4, 2);
  for (const std::int64_t rank : {2, 3}) set_clock(rank, 180'000 * ms);
  run_grid(2, {10, 40, 10, 10});
  EXPECT_EQ(of(3).clock_skew_ns, 180'000 * ms);
  EXPECT_EQ(finding("straggler").rank, 1);
  EXPECT_THAT(report.job.lacks, ElementsAre(HasSubstr("ranks 2, 3")));
}

TEST_F(Groups, AClockThatDriftsMakesNobodyWait) {
  start(2, 1);
  for (int step = 0; step < 60; ++step) {
    set_clock(1, step * ms / 10);
    compute_all(999);
    meet({0, 1});
    end_step();
  }
  run();
  EXPECT_EQ(of(0).matched, of(0).count);
  EXPECT_LT(of(0).waiting_ns + of(1).waiting_ns, ms);
}

TEST_F(Groups, TheShapeFollowsFromWhenGroupsReduce) {
  start(8);
  run_grid(4, std::vector<double>(8, 10));
  EXPECT_EQ(shape(), "data 2;tensor 4;");
  EXPECT_THAT(report.job.shape.at(1).groups, ElementsAre("0-3", "4-7"));
  EXPECT_THAT(report.job.lacks, IsEmpty());
  for (const char* rule : {"straggler", "uneven-ranks", "slow-link"})
    EXPECT_EQ(status(rule), Status::clean) << rule;
}

TEST_F(Groups, AHeavierStageIsNoStragglerButASlowCopyOfAStageIs) {
  start(4);
  for (int step = 0; step < steps; ++step) {
    compute(0, 10);
    compute(2, 25);
    for (const std::int64_t first : {0, 2}) {
      send(first, first + 1);
      compute(first + 1, 30);
      send(first + 1, first);
    }
    backward_all(1);
    meet({0, 2});
    meet({1, 3});
    meet({0, 1, 2, 3}, {.bytes = 4});
    end_step();
  }
  run();
  EXPECT_EQ(shape(), "data 2;pipeline 2;");
  EXPECT_EQ(finding("straggler").rank, 2);
  EXPECT_EQ(finding("straggler").title, "One rank keeps the others waiting");
}

TEST_F(Groups, RanksThatOnlySendFiguresAreNoPipeline) {
  start(2);
  for (int step = 0; step < steps; ++step) {
    backward_all(5);
    send(0, 1, 12);
    meet({0, 1});
    end_step();
  }
  run();
  EXPECT_EQ(shape(), "data 2;");
}

TEST_F(Groups, AStragglerWithMoreWorkIsToldSo) {
  start(2);
  for (int step = 0; step < steps; ++step) {
    compute(0, 10, 1000);
    compute(1, 20, 2000);
    meet({0, 1});
    end_step();
  }
  run();
  EXPECT_THAT(finding("straggler").summary, HasSubstr("2.00 times as much arithmetic"));
  EXPECT_EQ(status("uneven-ranks"), Status::clean);
}

TEST_F(Groups, ThePopularExpertsWorkCanOnlyBeShared) {
  start(4);
  for (int step = 0; step < steps; ++step) {
    meet({0, 1, 2, 3}, {.name = "all_to_all"});
    for (const std::int64_t rank : {0, 1, 2}) compute(rank, 10, 1000);
    compute(3, 50, 5000);
    meet({0, 1, 2, 3}, {.name = "all_to_all"});
    end_step();
  }
  run();
  EXPECT_EQ(report.findings.at(0).rank, 3);
  EXPECT_THAT(report.findings.at(0).fix, HasSubstr("among the experts"));
  EXPECT_THAT(*report.findings.at(0).saving_ns_per_step, is_about_ms(50 - 20));
}

TEST_F(Groups, OfRanksThatTakeTurnsAtExchangesNoneIsToSpeedUp) {
  start(2);
  for (int step = 0; step < steps; ++step) {
    compute(step % 2, 80, 8000);
    compute(1 - step % 2, 10, 1000);
    meet({0, 1}, {.name = "all_to_all", .transfer_ms = 10});
    end_step();
  }
  run();
  EXPECT_THAT(finding("uneven-ranks").fix, HasSubstr("among the experts"));
  EXPECT_EQ(status("exposed-communication"), Status::finding);
  for (const Finding& each : report.findings)
    EXPECT_THAT(each.fix, testing::Not(HasSubstr("Speed up rank")));
}

TEST_F(Groups, StepsThatOnlyOneTraceHasDoNotThinTheSaving) {
  names_groups = false;
  start(2);
  for (int step = 0; step < steps; ++step) {
    if (step != steps - 1 && step != steps - 2) compute(0, 30);
    if (step >= 2) compute(1, 60);
    if (step < 2) {
      meet({0}, {.transfer_ms = 31});
      pass_step(1, 61);
    } else if (step >= steps - 2) {
      meet({1});
      pass_step(0, 61);
    } else {
      meet({0, 1});
    }
    end_step();
  }
  run();
  EXPECT_THAT(*finding("straggler").saving_ns_per_step, is_about_ms(30));
  EXPECT_TRUE(is_echo(finding("exposed-communication")));
  EXPECT_EQ(report.plan.stages.size(), 1);
}

TEST_F(Groups, AdviceOnTransfersThatMayWaitForAMissingRankAsksForItsTrace) {
  untraced = {3};
  start(4);
  run_grid(2, {10, 10, 10, 40});
  for (const Finding& each : report.findings) {
    if (each.rule != "exposed-communication" || each.rank != 1) continue;
    EXPECT_THAT(each.fix, testing::StartsWith("Give the traces of all ranks"));
  }
  EXPECT_EQ(status("exposed-communication"), Status::finding);
}

TEST_F(Groups, AGroupThatGathersWhatItReducesIsSharded) {
  start(2);
  for (int step = 0; step < steps; ++step) {
    meet({0, 1}, {.name = "all_gather", .bytes = 1 << 19});
    compute_all(5);
    backward_all(5);
    meet({0, 1});
    end_step();
  }
  run();
  EXPECT_EQ(shape(), "sharded data 2;");
}

// Rank 1 computes for 100 ms and is 100 ms late, and other programs take some of its core.
class LateCauses : public Groups {
 protected:
  void run_late(auto&& delay, double running_share) {
    using enum trace::MachineCounter;
    start(2);
    for (int step = 0; step < 2 * steps; ++step) {
      compute_all(100);
      delay();
      meet({0, 1});
      end_step();
    }
    for (const auto counter : {cpu_time, loop_cpu_time, job_cpu_time})
      hold(1, counter, running_share * 0.75);
    for (const auto counter : {run_queue_delay, loop_run_queue_delay, others_cpu_time})
      hold(1, counter, running_share * 0.25);
    for (const auto counter : {allowed_cores, busy_threads}) hold(1, counter, 1);
    run();
  }
};

TEST_F(LateCauses, ASleepIsToldOnARankThatAlsoComputes) {
  run_late([&] { idle(1, 100); }, 0.5);
  EXPECT_THAT(finding("straggler").summary, HasSubstr("but waits"));
}

TEST_F(LateCauses, BusyHostCodeIsNoSleep) {
  run_late([&] { idle(1, 100); }, 1);
  EXPECT_EQ(finding("straggler").rank, 1);
  EXPECT_THAT(finding("straggler").summary, testing::Not(HasSubstr("but waits")));
}

TEST_F(LateCauses, ABusyMachineIsNotWhyOneRankCollectsGarbage) {
  run_late([&] { collect_garbage(1, 100); }, 1);
  EXPECT_EQ(status("cpu-starved"), Status::finding);
  EXPECT_THAT(finding("straggler").summary, HasSubstr("collecting garbage"));
  EXPECT_THAT(finding("straggler").summary, testing::Not(HasSubstr("core")));
}

TEST_F(Groups, RanksWhoseWorkDiffersByTurnsAreUneven) {
  run_turns(2000);
  EXPECT_EQ(report.findings.at(0).rule, "uneven-ranks");
  EXPECT_THAT(*report.findings.at(0).saving_ns_per_step, is_about_ms(10));
  EXPECT_EQ(status("straggler"), Status::clean);
}

TEST_F(Groups, TheSameWorkInUnequalTimesIsNot) {
  run_turns(1000);
  EXPECT_EQ(status("uneven-ranks"), Status::clean);
}

TEST_F(Groups, TheSlowLinkIsThatOfTheRankInAllSlowGroups) {
  start(4, 1);
  for (int step = 0; step < steps; ++step) {
    add_grid_step(2, {10, 10, 10, 10},
                  [](const Ranks& ranks) { return std::ranges::count(ranks, 2) > 0 ? 4 : 1; });
  }
  run();
  const Finding& first = report.findings.at(0);
  EXPECT_EQ(first.rule, "slow-link");
  EXPECT_EQ(first.rank, 2);
  EXPECT_THAT(*first.saving_ns_per_step, is_about_ms(12));
  EXPECT_EQ(status("straggler"), Status::clean);
}

TEST_F(Groups, BusBandwidthLeavesWaitingOut) {
  start(4);
  run_grid(4, {10, 10, 10, 40});
  const CollectiveTotal& total = report.job.collectives.at(0);
  EXPECT_EQ(total.ranks, "0-3");
  EXPECT_DOUBLE_EQ(total.bus_bytes_per_second.value_or(0), 1.5 * (1 << 20) / 1e-3);
}

TEST_F(Groups, SoDoesThatOfASizeWhichOnlyAnEarlyRankSends) {
  start(2);
  for (int step = 0; step < steps; ++step) {
    compute(0, 10);
    compute(1, 40);
    meet({0, 1}, {.name = "all_to_all", .more_bytes_for_each_rank = 1 << 20});
    end_step();
  }
  run();
  const CollectiveTotal& total = report.job.collectives.at(0);
  EXPECT_EQ(total.bytes, 1 << 20);
  EXPECT_DOUBLE_EQ(total.bus_bytes_per_second.value_or(0), 0.5 * (1 << 20) / 1e-3);
}

TEST(GroupDescriptions, TellTheirAxis) {
  EXPECT_EQ(classify_group("mesh_tp").axis, "tensor");
  EXPECT_EQ(classify_group("DATA_PARALLEL_GROUP_WITH_CP").axis, "data");
  EXPECT_EQ(classify_group("PIPELINE_MODEL_PARALLEL_GROUP").axis, "pipeline");
  EXPECT_TRUE(classify_group("mesh_dp_shard_cp").is_sharded);
  EXPECT_TRUE(classify_group("EXPERT_TENSOR_AND_MODEL_PARALLEL_GROUP").is_auxiliary);
  EXPECT_FALSE(classify_group("default_pg").is_auxiliary);
}

}  // namespace
}  // namespace stepscope::analyzer
