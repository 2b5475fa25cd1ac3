// Times are in milliseconds.
#include "tests/analyzer/timed_loop_fixture.h"
#include "trace/model/standstill.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using trace::Role;

class LoaderRules : public TimedLoop {
 protected:
  // One step for each request: so long in the loader, then 10 ms of work.
  void add_steps(const std::vector<double>& requests_ms, Role role = Role::loader_wait) {
    for (const double request_ms : requests_ms) {
      range("next", role, now_ms, now_ms + request_ms);
      op("mm", Role::matmul, now_ms + request_ms, now_ms + request_ms + 10);
      end_step(request_ms + 10);
    }
  }
  void worker_job(double from_ms, double to_ms) {
    const trace::ThreadId worker = job.catalog.threads.add({.source = job.source});
    job.sink.add(trace::Span{.start_ns = ns(from_ms),
                             .duration_ns = ns(to_ms - from_ms),
                             .thread = worker,
                             .site = job.site("make", trace::Kind::range, Role::loader_work)});
  }
  void held_batches(double time_ms, double count) {
    job.sink.add(trace::CounterSample{.time_ns = ns(time_ms),
                                      .value = count,
                                      .thread = job.thread,
                                      .name = job.catalog.intern("loader.held_batches")});
  }
};

TEST_F(LoaderRules, ALoopThatMakesItsBatchesIsToldHowManyWorkersItNeeds) {
  add_steps({35, 35, 35, 35}, Role::loader_work);
  const Finding& found = finding("input-bound");
  EXPECT_THAT(found.fix, HasSubstr("num_workers to 4"));
  EXPECT_EQ(found.observed_ns, ns(140));
  EXPECT_THAT(found.saving_ns_per_step, is_about(35));
  EXPECT_EQ(status("loader-head-of-line"), Status::clean);
}

TEST_F(LoaderRules, UnseenWorkersAreToldByWhatFactorToGrow) {
  add_steps({15, 15, 15, 15});
  EXPECT_THAT(finding("input-bound").fix, HasSubstr("2.5 times"));
  EXPECT_THAT(finding("input-bound").saving_ns_per_step, is_about(15));
  EXPECT_EQ(status("loader-head-of-line"), Status::clean);
}

TEST_F(LoaderRules, AShortWaitIsClean) {
  add_steps({1, 1, 1, 1});
  EXPECT_EQ(status("input-bound"), Status::clean);
}

TEST_F(LoaderRules, AWaitWhileTheGpuIsBusyIsClean) {
  for (int step = 0; step < 4; ++step) {
    job.launch(ns(now_ms), step + 1);
    job.on_gpu("add", ns(now_ms), ns(now_ms + 20), {.stream = 7, .correlation = step + 1});
    range("next", Role::loader_wait, now_ms + 1, now_ms + 19);
    end_step(20);
  }
  EXPECT_EQ(status("input-bound"), Status::clean);
}

TEST_F(LoaderRules, WithoutALoaderNothingIsChecked) {
  op("mm", Role::matmul, 0, 10);
  end_step(10);
  EXPECT_EQ(status("input-bound"), Status::not_checked);
  EXPECT_EQ(status("loader-head-of-line"), Status::not_checked);
  EXPECT_EQ(result().ranks[0].steps[0].loader_wait_ns, trace::absent);
}

TEST_F(LoaderRules, EachStepHasItsWaitThoughOneLoaderWrapsAnother) {
  range("inner", Role::loader_wait, 1, 2);
  add_steps({3, 4});
  EXPECT_EQ(result().ranks[0].steps[0].loader_wait_ns, ns(3));
  EXPECT_EQ(result().ranks[0].steps[1].loader_wait_ns, ns(4));
  EXPECT_EQ(result().ranks[0].steps[1].compile_ns, trace::absent);
  EXPECT_EQ(finding("input-bound").observed_ns, ns(7));
}

TEST_F(LoaderRules, HeldBatchesOwnTheSavingOfTheirWait) {
  add_steps({0, 0, 0, 0, 0, 40, 0, 0, 0, 0});
  worker_job(30, 90);
  for (int batch = 0; batch < 9; ++batch) worker_job(10 * batch, 10 * batch + 1);
  held_batches(90, 3);
  EXPECT_THAT(finding("loader-head-of-line").saving_ns_per_step, is_about(4));
  EXPECT_THAT(finding("loader-head-of-line").fix, HasSubstr("until 4 more"));
  EXPECT_THAT(finding("input-bound").saving_ns_per_step, is_about(0));
  EXPECT_THAT(finding("input-bound").fix, HasSubstr("prefetch_factor"));
}

TEST_F(LoaderRules, WorkersThatAreAlwaysBusyGainNothingFromAnotherOrder) {
  add_steps({30, 0, 30, 0, 30, 0, 30, 0});
  for (int round = 0; round < 4; ++round) {
    worker_job(50 * round - 20, 50 * round + 30);
    worker_job(50 * round - 21, 50 * round + 29);
    held_batches(50 * round + 30, 1);
  }
  EXPECT_EQ(status("loader-head-of-line"), Status::clean);
  EXPECT_THAT(finding("input-bound").fix, HasSubstr("num_workers to 5"));
}

TEST_F(LoaderRules, StallsAtRandomPlacesAreSlowBatches) {
  std::vector<double> waits_ms(40, 0.1);
  for (const int place : {12, 17, 33}) waits_ms[place] = 80;
  add_steps(waits_ms);
  EXPECT_THAT(finding("loader-head-of-line").saving_ns_per_step, is_about(6));
  EXPECT_THAT(finding("loader-head-of-line").fix, HasSubstr("in_order=False"));
}

TEST_F(LoaderRules, AStallInEachRoundMayBeTooFewWorkers) {
  for (int round = 0; round < 5; ++round) add_steps({0.1, 80, 0.1, 0.1});
  EXPECT_EQ(status("loader-head-of-line"), Status::not_checked);
  EXPECT_THAT(finding("input-bound").saving_ns_per_step, is_about(20));
}

TEST_F(LoaderRules, UnseenWorkersThatAreLateInTurnAreNotBlockedInLine) {
  add_steps(
      {0.1, 0.1, 90, 30, 0.1, 0.1, 70, 0.1, 0.1, 0.1, 0.1, 40, 60, 0.1, 0.1, 0.1, 50, 0.1, 0.1});
  EXPECT_NE(status("loader-head-of-line"), Status::finding);
}

TEST_F(LoaderRules, FetchingReadyBatchesDoesNotHoldAFasterLoopBack) {
  add_steps({1, 1, 1, 1, 1});
  options.what_ifs.emplace_back("mm=2x");
  const RankReport& rank = result().ranks.front();
  EXPECT_EQ(rank.answers.front().saving_ns, rank.steady_steps * ns(5));
}

TEST_F(LoaderRules, AFewLateBatchesOfIdleWorkersHoldOnlyTheirOwnStepsBack) {
  for (int step = 0; step < 50; ++step) {
    const double wait_ms = step % 10 == 9 ? 8 : 0.1;
    worker_job(now_ms + wait_ms - 1, now_ms + wait_ms - 0.05);
    add_steps({wait_ms});
  }
  options.what_ifs.emplace_back("mm=2x");
  const RankReport& rank = result().ranks.front();
  EXPECT_NEAR(rank.answers.front().saving_ns, rank.steady_steps * ns(4.5),
              rank.steady_steps * ns(0.2));
}

TEST_F(LoaderRules, AFasterLoopGoesNoFasterThanItsWorkers) {
  add_steps(std::vector(100, 0.1));
  for (int batch = 0; batch < 100; ++batch) worker_job(10.1 * batch, 10.1 * batch + 8);
  options.what_ifs.emplace_back("mm=2x");
  const RankReport& rank = result().ranks.front();
  EXPECT_NEAR(rank.answers.front().saving_ns, rank.steady_steps * ns(2.1),
              rank.steady_steps * ns(0.1));
}

TEST_F(LoaderRules, RegularStallsCountIfAnotherWorkerGotTwoRoundsAhead) {
  for (int round = 0; round < 4; ++round) add_steps({2, 2, 80, 0.1, 2, 0.1, 2, 2});
  EXPECT_THAT(finding("loader-head-of-line").saving_ns_per_step, is_about(10));
}

TEST_F(LoaderRules, TheBatchThatTheJobHangsOnIsNotAmongTheUsual) {
  add_steps({20, 20, 20, 20});
  for (int batch = 0; batch < 4; ++batch) worker_job(30 * batch, 30 * batch + 20);
  worker_job(115, 20'000);
  trace::note_standstill(job.catalog.sources[job.source], {.last_step = 3});
  EXPECT_THAT(finding("input-bound").fix, HasSubstr("20.0 ms to make"));
}

}  // namespace
}  // namespace stepscope::analyzer
