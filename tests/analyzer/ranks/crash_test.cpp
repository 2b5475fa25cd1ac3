#include "analyzer/ending/crash.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <csignal>

#include "analyzer/analyze.h"
#include "outline/outline.h"
#include "tests/support/trace_sketch.h"
#include "trace/merge/attempts.h"
#include "trace/model/ending.h"
#include "trace/model/kinship.h"
#include "trace/model/process_facts.h"
#include "trace/model/standstill.h"

namespace stepscope::analyzer {
namespace {

using Cause = Crash::Cause;

constexpr std::int64_t ms = 1'000'000;
constexpr std::int64_t epoch_ns = 1'700'000'000'000 * ms;
constexpr std::int64_t minute_ms = 60'000;
constexpr std::int64_t by(int signal) { return 128 + signal; }

// Each step takes 100 ms from the start.
struct Life {
  std::int64_t rank = trace::absent;  // Without one it is a launcher.
  std::int64_t status = 0;
  std::int64_t end_ms = 2000;
  std::string failure;  // Its kind and what follows, as a probe gives them.
  std::int64_t failure_ms = 1050;
  bool is_final = true;
  std::int64_t steps = 10;
  std::string host = "a";
  std::int64_t start_ms = 0;  // On its host's clock. The other times count from it.
  std::int64_t world_size = 3;
  bool stands_still = false;
  bool was_asked_to_end = false;
};

const std::string own = "own -1 -1 -1 ValueError\ntrain.py(7): step";
const std::string peer = "peer -1 -1 -1 RuntimeError\ntrain.py(9): step";
const std::string timeout = "timeout -1 -1 -1 RuntimeError\ntrain.py(9): step";
const std::string stop = "stop -1 -1 -1 SignalException\n";

void add(trace::Sink& sink, const Life& life) {
  const auto pid = 100 + static_cast<std::int64_t>(sink.catalog().sources.size());
  test::TraceSketch sketch{sink,
                           {.host = life.host,
                            .pid = pid,
                            .rank = life.rank,
                            .world_size = life.rank < 0 ? trace::absent : life.world_size,
                            .clock_base_ns = epoch_ns + life.start_ms * ms,
                            .finished = life.status >= 0 && life.status < 128,
                            .exit_status = life.status}};
  trace::Source& source = sink.catalog().sources[sketch.source];
  trace::note_recording(source, life.host);
  trace::note_process_end(source, life.end_ms * ms);
  trace::note_last_stack(source, "/lib/python3.12/queue.py(1): get\ntrain.py(3): load");
  if (life.rank < 0) trace::note_kin(source, trace::Kin::launcher);
  for (std::int64_t step = 0; step < life.steps && life.rank >= 0; ++step) {
    sketch.step(step, step * 100 * ms, (step + 1) * 100 * ms);
    trace::note_step(source,
                     {.number = step, .start_ns = step * 100 * ms, .duration_ns = 100 * ms});
  }
  if (life.stands_still)
    trace::note_standstill(source, {.since_ns = 1000 * ms, .seen_ns = 11000 * ms});
  if (life.was_asked_to_end) trace::note_asked_to_end(source);
  if (life.failure.empty()) return;
  EXPECT_TRUE(trace::note_failure(
      source, fmt::format("{} {} {:d} {}", pid, source.clock_base_ns + life.failure_ms * ms,
                          life.is_final, life.failure)));
}

Report report_of(const std::vector<Life>& lives) {
  trace::ModelBuilder builder;
  for (const Life& life : lives) add(builder, life);
  trace::Attempts attempts;
  for (const trace::Source& source : builder.catalog().sources) attempts.add(source);
  for (trace::Source& source : builder.catalog().sources) attempts.settle(source);
  return analyze(std::move(builder).finish());
}

Crash crash_of(const std::vector<Life>& lives) {
  const Report report = report_of(lives);
  EXPECT_NE(report.crash, nullptr);
  return report.crash ? *report.crash : Crash{};
}

std::string restart_of(const Report& report) {
  const auto& issues = report.health.issues;
  const auto found =
      std::ranges::find(issues, trace::HealthCause::restarted, &trace::HealthIssue::cause);
  return found == issues.end() ? "" : found->message;
}

TEST(Crash, IsNotOfTheVictimsThatFailedAndEndedBeforeIt) {
  const Report report = report_of(
      {{.status = 1}, {0, 1, 1100, peer}, {1, 1, 9000, own, 8000}, {2, by(SIGTERM), 1200}});
  EXPECT_EQ(outline::warnings(report),
            (std::vector<std::string>{"The first to fail was rank 1, after 10 steps: it raised "
                                      "ValueError at train.py:7 in step().",
                                      "Then ranks 0, 2 failed or were stopped."}));
}

TEST(Crash, OfAKillIsNotOfTheWatchdogsAbortsNorOfTheLaunchersKill) {
  const Crash crash =
      crash_of({{0, by(SIGABRT), 1100}, {1, by(SIGKILL), 31000}, {2, by(SIGKILL), 1100}});
  EXPECT_EQ(crash.rank, 2);
  EXPECT_EQ(crash.cause, Cause::signal);
  EXPECT_EQ(crash.location, "train.py:3");
}

TEST(Crash, GoesByStepsWhereClocksAreMinutesApart) {
  for (const std::int64_t skew_ms : {-5 * minute_ms, 5 * minute_ms}) {
    const Crash crash = crash_of({{0, 1, 2000, own, 1600},
                                  {1, by(SIGTERM)},
                                  {2, 1, 3000, own, 1020, true, 10, "b", skew_ms}});
    EXPECT_EQ(crash.rank, 2);
    EXPECT_NE(crash.summary.find("rank 2 on b"), std::string::npos);
  }
}

TEST(Crash, OnOneHostCountsThoughAnotherWasToldToStop) {
  EXPECT_EQ(crash_of({{.status = 1, .failure = stop},
                      {0, by(SIGTERM)},
                      {1, by(SIGTERM)},
                      {2, by(SIGSEGV), 1100, "", 0, true, 10, "b", minute_ms}})
                .rank,
            2);
}

TEST(Crash, IsNobodysAfterASignalToAll) {
  // One notices before its own signal comes, and one ignores that until the scheduler kills it.
  EXPECT_EQ(report_of({{.status = 1, .end_ms = 32000, .failure = stop, .failure_ms = 31500},
                       {0, by(SIGTERM), 1100},
                       {1, 1, 1400, peer},
                       {2, by(SIGKILL), 31000}})
                .crash,
            nullptr);
  EXPECT_EQ(report_of({{0, by(SIGKILL)}, {1, by(SIGKILL)}, {2, by(SIGKILL)}}).crash, nullptr);
  EXPECT_EQ(report_of({{0, by(SIGTERM)}, {1, by(SIGTERM), 2000, peer}, {2, by(SIGTERM)}}).crash,
            nullptr);
}

TEST(Crash, IsNobodysWhereRankZeroAnswersCtrlCByKillingTheOthers) {
  std::vector<Life> lives{{0, 1, 1500}, {1, by(SIGKILL), 1100}, {2, 1, 1500, peer}};
  EXPECT_EQ(crash_of(lives).rank, 1);
  for (Life& life : lives) life.was_asked_to_end = true;
  EXPECT_EQ(report_of(lives).crash, nullptr);
}

TEST(Crash, OfARankThatWasStoppedOnItsWayOut) {
  for (const int status : {0, 3}) {
    const std::string leaving = fmt::format("exit -1 {} -1 SystemExit\ntrain.py(5): step", status);
    const Crash crash = crash_of({{0, 1, 1200, peer, 1060},
                                  {1, by(SIGTERM), 1900, leaving, 1050, false},
                                  {2, by(SIGTERM), 1300}});
    EXPECT_EQ(crash.rank, 1);
    EXPECT_EQ(crash.cause, status == 0 ? Cause::early_exit : Cause::exit);
    EXPECT_EQ(crash.exit_status, status);
    EXPECT_EQ(crash.location, "train.py:5");
  }
}

TEST(Crash, OfTheOneRankThatWasToldToStop) {
  EXPECT_EQ(crash_of({{0, 1, 1500, peer}, {1, by(SIGTERM), 1080}, {2, by(SIGTERM), 1600}}).rank, 1);
}

TEST(Crash, BlamesNoVictimForARankWithoutATrace) {
  const Crash crash = crash_of({{0, 1, 1500, peer}, {1, by(SIGTERM), 1080}});
  EXPECT_EQ(crash.cause, Cause::lost_peer);
  EXPECT_EQ(crash.suspects.text(), "2");
  EXPECT_EQ(crash.victims.text(), "0, 1");
}

TEST(Crash, OfARankThatLeftBeforeTheWatchdogAbortedTheOthers) {
  const Crash crash = crash_of({{0, by(SIGABRT), 10 * minute_ms},
                                {1, by(SIGTERM), 10 * minute_ms + 100},
                                {.rank = 2, .steps = 9}});
  EXPECT_EQ(crash.cause, Cause::early_exit);
  EXPECT_EQ(crash.rank, 2);
}

TEST(Crash, OfATimeoutSuspectsThoseThatHadNone) {
  const Life waiter{0, 1, 5500, timeout, 5000};
  for (const Life& late :
       {Life{2, by(SIGTERM), 5600}, Life{2, by(SIGKILL), 36000}, Life{2, 1, 21000, peer, 20000}}) {
    const Crash crash = crash_of({waiter, {1, 1, 5600, peer, 5010}, late});
    EXPECT_EQ(crash.cause, Cause::timeout);
    EXPECT_EQ(crash.rank, 2);
  }
}

TEST(Crash, GivesWayToTheHangThatCausedIt) {
  std::vector<Life> lives{
      {0, by(SIGABRT), 60000}, {1, 1, 61000, timeout, 60500}, {2, by(SIGKILL), 90000}};
  for (Life& life : lives) life.stands_still = true;
  const Report report = report_of(lives);
  ASSERT_NE(report.hang, nullptr);
  EXPECT_EQ(report.crash, nullptr);

  lives[2] = {2, by(SIGKILL), 1100};
  EXPECT_EQ(crash_of(lives).rank, 2);
}

TEST(Crash, IsNotOfAnExceptionThatWasBeingHandled) {
  const Crash crash = crash_of(
      {{.rank = 0, .status = by(SIGSEGV), .failure = own, .is_final = false, .world_size = 1}});
  EXPECT_EQ(crash.cause, Cause::signal);
  EXPECT_EQ(report_of({{.rank = 0, .failure = own, .is_final = false, .world_size = 1}}).crash,
            nullptr);
}

TEST(Crash, TakesAStatusThatOnlyTheLauncherSaw) {
  const Crash crash = crash_of(
      {{0, trace::absent, 1100},
       {1, trace::absent, 1100},
       {2, trace::absent, 1100},
       {.status = 1, .failure = "child 101 137 -1 ChildFailedError\n", .failure_ms = 1500}});
  EXPECT_EQ(crash.rank, 1);
  EXPECT_EQ(crash.exit_status, by(SIGKILL));
}

TEST(Crash, OfALauncherAloneNamesNoRank) {
  const Crash crash =
      crash_of({{.status = 1, .end_ms = 3500, .failure = own, .failure_ms = 3000}, {0}, {1}, {2}});
  EXPECT_EQ(crash.summary, "The launcher failed: it raised ValueError at train.py:7 in step().");
  EXPECT_EQ(crash.rank, std::nullopt);
}

std::vector<Life> two_attempts(std::int64_t last_steps, std::int64_t skew_ms) {
  std::vector<Life> lives{{0, by(SIGTERM)}, {1, 1, 2000, own}, {2, 1, 2000, peer}};
  for (std::int64_t rank = 0; rank < 3; ++rank)
    lives.push_back({.rank = rank, .steps = last_steps, .start_ms = 5000});
  for (Life& life : lives) {
    if (life.rank != 2) continue;
    life.host = "b";
    life.start_ms += skew_ms;
  }
  return lives;
}

TEST(Restart, TheLastAttemptIsJudgedWhateverTheClocksSay) {
  for (const std::int64_t skew_ms : {-5 * minute_ms, 5 * minute_ms}) {
    const Report report = report_of(two_attempts(6, skew_ms));
    ASSERT_EQ(report.ranks.size(), 3);
    for (const RankReport& rank : report.ranks) EXPECT_EQ(rank.steps.size(), 6);
    EXPECT_EQ(report.crash, nullptr);
    EXPECT_TRUE(report.health.is_complete());
    EXPECT_EQ(
        restart_of(report),
        "the job was restarted, and this report is of attempt 2 of 2. Attempt 1: The first to "
        "fail was rank 1 on a, after 10 steps: it raised ValueError at train.py:7 in step()");
  }
}

TEST(Restart, WithNextToNoStepsGivesWayToTheAttemptBefore) {
  const Report report = report_of(two_attempts(1, 0));
  for (const RankReport& rank : report.ranks) EXPECT_EQ(rank.steps.size(), 10);
  ASSERT_NE(report.crash, nullptr);
  EXPECT_EQ(report.crash->rank, 1);
  EXPECT_NE(restart_of(report).find("attempt 1 of 2"), std::string::npos);
}

TEST(Restart, OnFewerRanksLeavesNoRankOver) {
  std::vector<Life> lives = two_attempts(6, 5 * minute_ms);
  lives.pop_back();
  for (Life& life : std::span{lives}.subspan(3)) life.world_size = 2;
  const Report report = report_of(lives);
  EXPECT_EQ(report.ranks.size(), 2);
  EXPECT_EQ(report.job.missing_ranks, 0);
}

TEST(Restart, IsNotAScriptThatTrainsTwice) {
  EXPECT_EQ(restart_of(report_of(
                {{.rank = 0, .world_size = 1}, {.rank = 0, .start_ms = 5000, .world_size = 1}})),
            "");
}

TEST(Restart, IsNotAJobThatRunsTwiceToItsEnd) {
  std::vector<Life> lives;
  for (const std::int64_t start_ms : {0, 5000}) {
    for (std::int64_t rank = 0; rank < 3; ++rank)
      lives.push_back({.rank = rank, .start_ms = start_ms});
  }
  const Report report = report_of(lives);
  EXPECT_EQ(restart_of(report), "");
  EXPECT_EQ(report.ranks.front().steps.size(), 20);

  lives.front().was_asked_to_end = true;
  EXPECT_NE(restart_of(report_of(lives)), "");
}

// Two windows of each of two profilers.
Report report_of_windows(bool is_one_process, std::int64_t recorded_pid = trace::absent) {
  trace::ModelBuilder builder;
  for (const std::int64_t file : {0, 1, 2, 3}) {
    test::TraceSketch sketch{builder,
                             {.name = std::to_string(file), .pid = recorded_pid, .world_size = 2}};
    sketch.catalog.threads[sketch.thread].pid = is_one_process ? 10 : 10 + file / 2;
    for (std::int64_t step = 0; step < 3; ++step) {
      const std::int64_t start_ns = (10 * file + step) * ms;
      sketch.step(10 * (file % 2) + step, start_ns, start_ns + (file < 2 ? ms : ms / 2));
      sketch.span("aten::mm", start_ns, start_ns + ms / 4);
    }
  }
  return analyze(std::move(builder).finish());
}

TEST(Restart, IsNeitherASecondProfilerOfOneProcessNorInARecordingOfAnEarlierFormat) {
  EXPECT_EQ(report_of_windows(true).ranks.front().steps.size(), 12);
  EXPECT_EQ(report_of_windows(false, 10).ranks.front().steps.size(), 12);
}

TEST(Restart, ShowsInAProfilersStepsThatBeginAnew) {
  const Report report = report_of_windows(false);
  ASSERT_EQ(report.ranks.front().steps.size(), 6);
  EXPECT_EQ(report.ranks.front().steps.front().duration_ns, ms / 2);
  EXPECT_EQ(restart_of(report), "the job was restarted, and this report is of attempt 2 of 2");
}

}  // namespace
}  // namespace stepscope::analyzer
