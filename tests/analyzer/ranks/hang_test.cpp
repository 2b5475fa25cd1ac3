#include <gmock/gmock.h>

#include "analyzer/analyze.h"
#include "analyzer/hang/solver.h"
#include "analyzer/hang/words.h"
#include "outline/hang.h"
#include "trace/model/standstill.h"

namespace stepscope::analyzer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using trace::LoggedCollective;
using trace::Role;
using trace::ThreadState;
using Direction = LoggedCollective::Direction;
using Doing = Hang::Doing;
using Kind = Hang::Kind;
using Progress = LoggedCollective::Progress;

constexpr std::int64_t second_ns = 1'000'000'000;
const std::string torch = "/env/site-packages/torch/";

std::string line(int number) { return "/job/train.py(" + std::to_string(number) + "): main"; }
std::string in_collective(int number) {
  return torch + "distributed/distributed_c10d.py(3000): all_reduce\n" + line(number);
}

// One recorded process, which sleeps at line 1 until it is told otherwise.
struct Process {
  Process& at(std::string stack, ThreadState state = ThreadState::sleeping, bool has_gil = false) {
    standstill.threads.front() = {1, "main", std::move(stack), state, has_gil, true};
    return *this;
  }
  Process& call(std::string group, int number, Progress progress, std::string name = "all_reduce",
                std::string inputs = "f32[8]") {
    const int place = name == "all_reduce" ? 20 : 30;
    standstill.collectives.calls.push_back({.name = std::move(name),
                                            .group = std::move(group),
                                            .sequence = number,
                                            .inputs = std::move(inputs),
                                            .progress = progress,
                                            .stack = line(place)});
    return *this;
  }
  Process& did(std::string group, int number) {
    return call(std::move(group), number, Progress::done);
  }
  Process& waits_in(std::string group, int number) {
    return call(std::move(group), number, Progress::started).at(in_collective(20));
  }
  Process& pair(Direction direction, int peer, int number, Progress progress = Progress::started) {
    standstill.collectives.calls.push_back({.name = direction == Direction::send ? "send" : "recv",
                                            .group = "0",
                                            .direction = direction,
                                            .peer = peer,
                                            .sequence = number,
                                            .progress = progress,
                                            .stack = line(40)});
    return *this;
  }
  Process& receives_from(int peer) {
    return pair(Direction::receive, peer, 1).at(in_collective(40));
  }
  // With NCCL nobody tells when a call ends, and the host spins wherever it needs a result.
  Process& queued(std::string group, int number) {
    return call(std::move(group), number, Progress::unknown).at(line(50), ThreadState::running);
  }

  trace::Source source{.framework = "pytorch", .pid = 1, .metadata = {{"torch_version", "2"}}};
  trace::Standstill standstill{
      .since_ns = 5 * second_ns,
      .seen_ns = 17 * second_ns,
      .last_step = 41,
      .threads = {{1, "main", line(1), ThreadState::sleeping, false, true}}};
  bool has_standstill = true;
};

class HangTest : public testing::Test {
 protected:
  void make_ranks(int count) {
    std::vector<std::int64_t> all;
    for (int rank = 0; rank < count; ++rank) {
      ranks[rank].source.rank = rank;
      ranks[rank].source.world_size = count;
      all.push_back(rank);
    }
    group("0", all);
  }
  void group(const std::string& name, const std::vector<std::int64_t>& members) {
    const trace::ProcessGroup facts{name, "", RankSet{members}};
    for (const std::int64_t rank : members) trace::note_group(ranks[rank].source, facts);
  }
  // All have ended collective 9, and all but that rank wait in the next.
  void wait_for(std::int64_t absent_rank) {
    for (auto& [rank, process] : ranks) {
      process.did("0", 9);
      if (rank != absent_rank) process.waits_in("0", 10);
    }
  }
  Process& add_worker(std::int64_t rank) {
    Process& worker = workers.emplace_back();
    worker.source.rank = rank;
    worker.source.metadata["loader_worker"] = "0";
    worker.standstill.last_step.reset();
    return worker;
  }

  std::vector<trace::Source> sources() const {
    std::vector<trace::Source> all;
    const auto add = [&](const Process& process) {
      all.push_back(process.source);
      if (process.has_standstill) trace::note_standstill(all.back(), process.standstill);
    };
    for (const auto& [rank, process] : ranks) add(process);
    for (const Process& worker : workers) add(worker);
    return all;
  }
  bool hangs() const { return find_hang(sources()).has_value(); }
  Hang verdict() const { return find_hang(sources()).value_or(Hang{.since_ns = -1}); }
  std::vector<std::int64_t> suspects() const { return verdict().suspects.all(); }
  std::string location() const { return words_for(verdict()).location; }

  std::map<std::int64_t, Process> ranks;
  std::deque<Process> workers;
};

TEST_F(HangTest, NamesTheRankThatNeverCameAndItsLine) {
  make_ranks(4);
  wait_for(2);
  ranks[2].at("/usr/lib/python3.12/socket.py(9): readinto\n/job/log.py(7): upload\n" + line(3));
  EXPECT_THAT(outline::hang_lines(verdict()),
              ElementsAre("The job hangs: rank 2 never joins all_reduce   /job/log.py:7",
                          "  Ranks 0, 1, 3 wait in all_reduce number 10 of group 0 at train.py:20.",
                          "  Rank 2 sleeps or is blocked at log.py:7, in upload.",
                          "  No step had ended for 12.0 s, since step 41.", HasSubstr("timeout")));
}

TEST_F(HangTest, SaysWhatTheSuspectDoes) {
  make_ranks(2);
  wait_for(1);
  const auto doing = [&] { return verdict().stacks.at(0).doing; };
  ranks[1].at(line(3), ThreadState::running, true);
  EXPECT_EQ(doing(), Doing::holding_gil);
  ranks[1].at(line(3), ThreadState::waiting_for_storage);
  EXPECT_EQ(doing(), Doing::using_storage);
  ranks[1].at(line(3), ThreadState::waiting_for_gil);
  ranks[1].standstill.threads.push_back({2, "logger", line(77), ThreadState::running, true});
  EXPECT_EQ(verdict().stacks.at(0).thread, "logger");
  EXPECT_EQ(location(), "/job/train.py:77");
}

TEST_F(HangTest, AStoppedRankIsTheSuspectEvenInsideTheCollective) {
  make_ranks(3);
  wait_for(-1);
  ranks[1].standstill.is_stopped = true;
  EXPECT_THAT(suspects(), ElementsAre(1));
  EXPECT_THAT(words_for(verdict()).fix, HasSubstr("kill -CONT"));
}

TEST_F(HangTest, FollowsWaitsThroughGroupsAndPairs) {
  make_ranks(5);
  group("a", {0, 1});
  group("b", {1, 2});
  ranks[0].did("0", 9).waits_in("a", 4);
  ranks[1].did("0", 9).did("a", 3).waits_in("b", 1);
  ranks[2].did("0", 9).receives_from(3);
  ranks[3].did("0", 9);
  ranks[4].waits_in("0", 10);
  EXPECT_THAT(suspects(), ElementsAre(3));
  EXPECT_EQ(verdict().waiting.text(), "0-2, 4");
}

TEST_F(HangTest, GroupsWithNoRankInCommonMayShareAName) {
  make_ranks(4);
  group("tp", {0, 1});
  group("tp", {2, 3});
  ranks[0].did("tp", 6).waits_in("tp", 7);
  ranks[1].did("tp", 6);
  ranks[2].did("tp", 2);
  ranks[3].did("tp", 2);
  EXPECT_THAT(suspects(), ElementsAre(1));
}

TEST_F(HangTest, ARankThatWaitsForItsLoaderGetsTheStuckWorkersLine) {
  make_ranks(2);
  wait_for(1);
  const std::string loader = torch + "utils/data/";
  ranks[1].at(loader + "dataloader.py(1200): _MultiProcessingDataLoaderIter._try_get_data\n" +
              line(5));
  // A forked worker still has the frames of the loop that started it.
  const std::string loop = loader + "_utils/worker.py(300): _worker_loop\n" + line(5);
  add_worker(1).at("/usr/lib/python3.12/multiprocessing/queues.py(9): Queue.get\n" + loop);
  EXPECT_EQ(verdict().stacks.at(0).doing, Doing::waiting_for_batch);
  add_worker(1).at("/job/data.py(41): load\n" + loader + "_utils/fetch.py(50): fetch\n" + loop);
  EXPECT_THAT(suspects(), ElementsAre(1));
  EXPECT_EQ(location(), "/job/data.py:41");
}

TEST_F(HangTest, BlamesTheMinorityOfAMismatch) {
  make_ranks(3);
  wait_for(1);
  ranks[1].call("0", 10, Progress::started, "broadcast").at(in_collective(30));
  EXPECT_EQ(verdict().kind, Kind::mismatch);
  EXPECT_THAT(suspects(), ElementsAre(1));
  EXPECT_EQ(location(), "/job/train.py:30");
}

TEST_F(HangTest, OfTwoEqualSidesBothAreNamedAndTheNewCallComesFirst) {
  make_ranks(2);
  wait_for(1);
  ranks[1].call("0", 10, Progress::started, "barrier");
  EXPECT_THAT(suspects(), ElementsAre(0, 1));
  EXPECT_EQ(words_for(verdict()).rank, 1);
  EXPECT_THAT(words_for(verdict()).sentences,
              testing::IsSupersetOf({HasSubstr("train.py:30"), HasSubstr("train.py:20")}));
}

TEST_F(HangTest, ADriftIsNamedWhereItBegan) {
  make_ranks(3);
  for (auto& [rank, process] : ranks) {
    process.call("0", 8, Progress::unknown, "all_reduce", rank == 0 ? "f32[2, 4]" : "f32[8]");
    process.call("0", 9, Progress::unknown, "all_reduce", rank == 2 ? "f32[1]" : "f32[8]");
    process.call("0", 10, Progress::unknown, rank == 2 ? "all_reduce" : "barrier");
  }
  EXPECT_THAT(suspects(), ElementsAre(2));
  EXPECT_EQ(verdict().sides.at(0).call.sequence, 9);
}

TEST_F(HangTest, RanksMayBringDifferentAmountsToAnExchange) {
  make_ranks(3);
  ranks[0].call("0", 1, Progress::started, "all_gather", "f32[5]");
  ranks[1].call("0", 1, Progress::started, "all_gather", "f32[6]");
  EXPECT_THAT(suspects(), ElementsAre(2));
}

TEST_F(HangTest, FindsACycleWithoutItsVictims) {
  make_ranks(3);
  ranks[0].receives_from(1);
  ranks[1].receives_from(0);
  ranks[2].waits_in("0", 1);
  EXPECT_EQ(verdict().kind, Kind::cycle);
  EXPECT_THAT(suspects(), ElementsAre(0, 1));
}

TEST_F(HangTest, TheRankThatTakesGroupsInAnotherOrderIsTheSuspect) {
  make_ranks(3);
  group("other", {0, 1, 2});
  wait_for(1);
  ranks[1].waits_in("other", 1);
  EXPECT_EQ(verdict().kind, Kind::cycle);
  EXPECT_THAT(suspects(), ElementsAre(1));
}

TEST_F(HangTest, AReceiveThatWasOnlyPostedIsNoWait) {
  make_ranks(3);
  ranks[1].pair(Direction::receive, 0, 1);
  wait_for(1);
  EXPECT_EQ(verdict().kind, Kind::absent);
  EXPECT_THAT(suspects(), ElementsAre(1));
}

TEST_F(HangTest, NamesARankThatHasExited) {
  make_ranks(3);
  wait_for(0);
  ranks[0].has_standstill = false;
  ranks[0].source.exit_status = 0;
  EXPECT_THAT(suspects(), ElementsAre(0));
  EXPECT_THAT(words_for(verdict()).fix, HasSubstr("same number of steps"));
}

TEST_F(HangTest, ARankThatLeftTheLoopEarlyNeedsAsManyStepsAsTheOthers) {
  make_ranks(3);
  wait_for(2);
  ranks[2].call("0", 10, Progress::started, "barrier").standstill.has_left_loop = true;
  EXPECT_THAT(words_for(verdict()).sentences, testing::Contains(HasSubstr("Rank 2 has left")));
  EXPECT_THAT(words_for(verdict()).fix, HasSubstr("same number of steps"));
}

TEST_F(HangTest, BlamesNobodyWhenAllHaveIssuedIt) {
  make_ranks(3);
  wait_for(-1);
  EXPECT_EQ(verdict().kind, Kind::stalled);
  EXPECT_THAT(suspects(), IsEmpty());
}

TEST_F(HangTest, HostsThatAllWaitForTheirGpusAreNotBlamed) {
  make_ranks(3);
  for (auto& [rank, process] : ranks) process.queued("0", 9).queued("0", 10);
  EXPECT_EQ(verdict().kind, Kind::stalled);
  EXPECT_THAT(suspects(), IsEmpty());
}

// Rank 1 is behind too, but only because its GPU waits for that of rank 2.
TEST_F(HangTest, AHostThatRanAheadAndWaitsInASyncIsAVictim) {
  make_ranks(4);
  group("a", {1, 2});
  group("b", {2, 3});
  ranks[0].queued("0", 5);
  ranks[1].queued("0", 4).queued("a", 8);
  ranks[2].queued("0", 4).queued("b", 3).queued("a", 8);
  ranks[3].queued("0", 4).queued("b", 2).at(line(9), ThreadState::running, true);
  EXPECT_THAT(suspects(), ElementsAre(3));
}

TEST_F(HangTest, NobodyIsBlamedForTheWaitOfAMissingRank) {
  make_ranks(4);
  group("a", {2, 3});
  ranks[0].queued("0", 5);
  ranks[1].queued("0", 5);
  ranks[2].queued("0", 4).queued("a", 8);
  ranks.erase(3);
  EXPECT_EQ(verdict().kind, Kind::unrecorded);
  EXPECT_THAT(suspects(), ElementsAre(3));
  EXPECT_THAT(words_for(verdict()).sentences, testing::Contains(HasSubstr("No record")));
}

TEST_F(HangTest, AMissingRankIsOnlyMentionedBesideAKnownSuspect) {
  make_ranks(4);
  wait_for(1);
  ranks.erase(3);
  EXPECT_THAT(suspects(), ElementsAre(1));
  EXPECT_THAT(verdict().unrecorded.all(), ElementsAre(3));
}

TEST_F(HangTest, ASingleProcessIsItsOwnSuspect) {
  make_ranks(1);
  EXPECT_EQ(verdict().kind, Kind::alone);
  EXPECT_THAT(suspects(), ElementsAre(0));
  EXPECT_EQ(location(), "/job/train.py:1");
}

TEST_F(HangTest, WithoutLogsTheStacksTellWhoWaits) {
  make_ranks(3);
  ranks[0].at(in_collective(20));
  ranks[2].at(in_collective(20));
  EXPECT_THAT(suspects(), ElementsAre(1));
}

TEST_F(HangTest, AJobThatWentOnDidNotHang) {
  make_ranks(2);
  wait_for(1);
  for (auto& [rank, process] : ranks) process.standstill.resumed_ns = 20 * second_ns;
  EXPECT_FALSE(hangs());
}

TEST_F(HangTest, APauseIsNoHangUnlessItWaitsForTheOthers) {
  make_ranks(3);
  wait_for(0);
  for (const Role pause : {Role::checkpoint, Role::evaluation, Role::compile}) {
    ranks[0].standstill.pause = pause;
    EXPECT_FALSE(hangs());
  }
  ranks[0].call("0", 10, Progress::started, "all_gather");
  EXPECT_THAT(suspects(), ElementsAre(0));
}

TEST_F(HangTest, APauseThatShowsNoProgressRunsOut) {
  make_ranks(3);
  wait_for(0);
  ranks[0].standstill.pause = Role::checkpoint;
  ranks[0].standstill.seen_ns += trace::longest_idle_pause_ns;
  EXPECT_THAT(suspects(), ElementsAre(0));
}

TEST_F(HangTest, ADoubtfulStandstillNeedsProofThatItCannotEnd) {
  make_ranks(2);
  wait_for(1);
  ranks[0].standstill.needs_proof = true;
  EXPECT_FALSE(hangs());
  ranks[1].receives_from(0);
  EXPECT_TRUE(hangs());
}

TEST_F(HangTest, GroupsTheStacksOfThousandsOfRanks) {
  make_ranks(4096);
  wait_for(1234);
  const Hang hang = verdict();
  ASSERT_EQ(hang.stacks.size(), 2);
  EXPECT_EQ(hang.stacks[0].ranks.text(), "1234");
  EXPECT_EQ(hang.stacks[1].ranks.text(), "0-1233, 1235-4095");
}

TEST_F(HangTest, TheReportHasItFirstAndOnItsOwnAxisWhicheverRankIsShown) {
  make_ranks(2);
  wait_for(1);
  trace::ModelBuilder builder;
  for (trace::Source source : sources()) {
    source.clock_base_ns = 1'700'000'000 * second_ns;
    const trace::SourceId id = builder.catalog().sources.add(source);
    builder.add(trace::Step{.start_ns = 4 * second_ns, .duration_ns = second_ns, .source = id});
  }
  const Report report = analyze(std::move(builder).finish(), {.rank = 0});
  ASSERT_NE(report.hang, nullptr);
  EXPECT_EQ(report.hang->since_ns, second_ns);
  const Finding& first = report.findings.at(0);
  EXPECT_EQ(first.rule, "hang");
  EXPECT_EQ(first.rank, 1);
  EXPECT_EQ(first.location, "/job/train.py:1");
}

TEST_F(HangTest, TextFromATraceCannotSteerATerminal) {
  make_ranks(1);
  ranks[0].at("/job/\x1b[2J.py(1): main");
  EXPECT_THAT(outline::hang_lines(verdict()), testing::Each(testing::Not(HasSubstr("\x1b"))));
}

TEST_F(HangTest, AReceiveThatWasNeverAnsweredIsOneTooMany) {
  make_ranks(3);
  wait_for(2);
  ranks[2].receives_from(0);
  EXPECT_THAT(suspects(), ElementsAre(2));
  EXPECT_THAT(words_for(verdict()).title, HasSubstr("rank 2 waits in a recv from rank 0 that"));
  EXPECT_EQ(location(), "/job/train.py:40");
}

TEST_F(HangTest, AReceiveThatWasAnsweredBeforeBlamesTheSender) {
  make_ranks(3);
  ranks[0].pair(Direction::send, 2, 1, Progress::done);
  ranks[2].pair(Direction::receive, 0, 1, Progress::done);
  wait_for(2);
  ranks[2].pair(Direction::receive, 0, 2).at(in_collective(40));
  EXPECT_THAT(suspects(), ElementsAre(0));
  EXPECT_THAT(words_for(verdict()).title, HasSubstr("rank 0 never answers the recv of rank 2"));
  EXPECT_EQ(location(), "/job/train.py:20");
}

TEST_F(HangTest, ARecordedJobWithoutStacksIsNotToldToRecord) {
  make_ranks(2);
  wait_for(1);
  ranks[1].standstill.threads.clear();
  EXPECT_THAT(suspects(), ElementsAre(1));
  EXPECT_THAT(words_for(verdict()).fix, testing::Not(HasSubstr("stepscope record")));
}

}  // namespace
}  // namespace stepscope::analyzer
