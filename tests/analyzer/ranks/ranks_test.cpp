// Each answer is worked out on paper. Times are in milliseconds.
#include <deque>

#include "analyzer/replay/packed_skeleton.h"
#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;
using trace::Kind;
using trace::Role;

constexpr std::int64_t ms = 1'000'000;

auto is_about_ms(std::int64_t wanted) {
  return testing::AllOf(testing::Ge(wanted * ms - ms / 10), testing::Le(wanted * ms + ms / 10));
}

struct Exchange {
  std::string name = "all_reduce";
  std::string labels;  // As JSON.
  std::int64_t sequence = trace::absent;
};

class Ranks : public testing::Test {
 protected:
  void add_ranks(std::int64_t count, trace::Source source = {.framework = "pytorch"}) {
    for (source.rank = 0; source.rank < count; ++source.rank) ranks.emplace_back(builder, source);
  }
  void put_clock_ahead(std::size_t rank, std::int64_t by_ms) {
    builder.catalog().sources[ranks[rank].source].clock_base_ns = by_ms * ms;
  }

  void exchange(std::size_t rank, std::int64_t from_ms, std::int64_t to_ms,
                const Exchange& what = {}) {
    test::TraceSketch& own = ranks[rank];
    own.sink.add(trace::Span{.start_ns = from_ms * ms,
                             .duration_ns = (to_ms - from_ms) * ms,
                             .sequence = what.sequence,
                             .thread = own.thread,
                             .site = own.site(what.name, Kind::range, Role::collective),
                             .arguments = own.catalog.intern(
                                 trace::Arguments{.extra = own.catalog.intern(what.labels)})});
  }

  // Each rank computes for its time, and all leave a collective `transfer_ms` after the last came.
  void add_step(const std::vector<std::int64_t>& work_ms, std::int64_t transfer_ms = 2) {
    const std::int64_t end_ms = now_ms + std::ranges::max(work_ms) + transfer_ms;
    for (std::size_t rank = 0; rank < work_ms.size(); ++rank) {
      if (work_ms[rank] == untraced) continue;
      ranks[rank].span("matmul", now_ms * ms, (now_ms + work_ms[rank]) * ms);
      exchange(rank, now_ms + work_ms[rank], end_ms);
      if (marks_steps) ranks[rank].step(step_number, now_ms * ms, end_ms * ms);
    }
    ++step_number;
    now_ms = end_ms;
  }
  void add_steps(int count, const std::vector<std::int64_t>& work_ms,
                 std::int64_t transfer_ms = 2) {
    for (int step = 0; step < count; ++step) add_step(work_ms, transfer_ms);
  }

  void run(const AnalysisOptions& options = {}) {
    report = analyze(std::move(builder).finish(), options);
  }
  const RankCommunication& of(std::size_t rank) const {
    return report.ranks.at(rank).communication;
  }
  RuleStatus status(std::string_view rule) const {
    return *std::ranges::find(report.rules, rule, &RuleStatus::rule);
  }
  Finding finding(std::string_view rule) const {
    const auto found = std::ranges::find(report.findings, rule, &Finding::rule);
    return found == report.findings.end() ? Finding{} : *found;
  }

  static constexpr std::int64_t untraced = -1;
  trace::ModelBuilder builder;
  std::deque<test::TraceSketch> ranks;
  bool marks_steps = true;
  std::int64_t now_ms = 0;
  std::int64_t step_number = 0;
  Report report;
};

TEST_F(Ranks, ACollectiveIsSplitIntoWaitingAndTransferDespiteSkew) {
  add_ranks(3);
  put_clock_ahead(1, 700);
  add_steps(4, {10, 15, 40});
  run();
  EXPECT_EQ(of(1).clock_skew_ns, 700 * ms);
  EXPECT_EQ(of(2).clock_skew_ns, 0);
  EXPECT_EQ(of(0).waiting_ns, 4 * 30 * ms);
  EXPECT_EQ(of(1).waiting_ns, 4 * 25 * ms);
  EXPECT_EQ(of(1).transfer_ns, 4 * 2 * ms);
  EXPECT_EQ(of(1).waited_for.at(0).rank, 2);
  EXPECT_EQ(of(2).kept_waiting_ns, 4 * 55 * ms);
  EXPECT_EQ(report.job.collectives.at(0).waiting_ns, 4 * 55 * ms);
  EXPECT_THAT(report.ranks[2].job_path_ns, testing::Ge(4 * 40 * ms));
  for (const RankReport& rank : report.ranks) EXPECT_THAT(rank.replayed_ns, is_about_ms(4 * 42));
}

TEST_F(Ranks, WindowsMayBeginAtDifferentSteps) {
  add_ranks(2);
  put_clock_ahead(1, 42);  // So that time alone would pair the wrong steps.
  add_steps(2, {40, untraced});
  add_steps(3, {40, 10});
  add_step({untraced, 40});
  run();
  EXPECT_EQ(of(1).clock_skew_ns, 42 * ms);
  EXPECT_EQ(of(1).matched, 3);
  EXPECT_EQ(of(1).waiting_ns, 3 * 30 * ms);
}

TEST_F(Ranks, WithoutStepNumbersCallsAreLinedUpByTime) {
  add_ranks(2);
  put_clock_ahead(1, 3);
  marks_steps = false;
  add_steps(2, {40, untraced});
  add_steps(6, {40, 10});
  run();
  EXPECT_EQ(of(1).clock_skew_ns, 3 * ms);
  EXPECT_GT(of(1).matched, 0);
  EXPECT_EQ(of(1).waiting_ns, of(1).count * 30 * ms);
}

TEST_F(Ranks, ASequenceKeyDecidesBeforeOrderOrTime) {
  add_ranks(2, {.framework = "stepscope"});
  put_clock_ahead(1, 5000);
  exchange(0, 0, 10, {.sequence = 7});
  exchange(0, 20, 50, {.sequence = 8});
  exchange(1, 45, 50, {.sequence = 8});
  run();
  EXPECT_EQ(of(0).matched, 1);
  EXPECT_EQ(of(0).waiting_ns, 25 * ms);
}

TEST_F(Ranks, EachProcessGroupMeetsByItself) {
  add_ranks(4);
  const Exchange first{.labels = R"({"Process Group Name": "1", "Seq": 5})"};
  const Exchange second{.labels = R"({"Process Group Name": "2", "Seq": 5})"};
  exchange(0, 0, 30, first);
  exchange(1, 10, 30, first);
  exchange(2, 5, 30, second);
  exchange(3, 25, 30, second);
  run();
  EXPECT_EQ(of(0).waiting_ns, 10 * ms);
  EXPECT_EQ(of(1).waiting_ns, 0);
  EXPECT_EQ(of(2).waiting_ns, 20 * ms);
  EXPECT_EQ(report.job.collectives.size(), 2);
}

TEST_F(Ranks, ASendMeetsItsOwnReceive) {
  add_ranks(3);
  exchange(1, 0, 12, {"nccl:recv 1<-0"});
  exchange(0, 10, 12, {"nccl:send 0->1"});
  exchange(2, 0, 32, {"recv", R"({"Src Rank": 1})"});
  exchange(1, 30, 32, {"send", R"({"Dst Rank": 2})"});
  run();
  EXPECT_EQ(of(1).waiting_ns, 10 * ms);
  EXPECT_EQ(of(2).waiting_ns, 30 * ms);
  EXPECT_EQ(of(2).waited_for.at(0).rank, 1);
}

TEST_F(Ranks, ARootThatLeftEarlyWaitedForNobodyAndSetsNoClock) {
  add_ranks(2);
  exchange(0, 0, 2, {"broadcast"});
  exchange(1, 20, 22, {"broadcast"});
  exchange(0, 30, 40);
  exchange(1, 35, 40);
  run();
  EXPECT_EQ(of(1).clock_skew_ns, 0);
  EXPECT_EQ(of(0).waiting_ns, 5 * ms);
}

TEST_F(Ranks, AStragglerOwnsTheWaitAndIsToldWhatItDidLonger) {
  add_ranks(3);
  add_steps(5, {10, 40, 15});
  run();
  const Finding& first = report.findings.at(0);
  EXPECT_EQ(first.rule, "straggler");
  EXPECT_EQ(first.rank, 1);
  EXPECT_THAT(*first.saving_ns_per_step, is_about_ms(25));  // Down to the next slowest.
  EXPECT_THAT(first.summary, HasSubstr("longer computing than rank 2, most of all in matmul"));
  const Finding exposed = finding("exposed-communication");
  EXPECT_THAT(*exposed.saving_ns_per_step, is_about_ms(1));
  EXPECT_THAT(exposed.summary, HasSubstr("most of all for rank 1"));
}

TEST_F(Ranks, TwoStragglersAreCuredTogether) {
  add_ranks(6);
  add_steps(5, {10, 40, 10, 10, 38, 10});
  run();
  EXPECT_EQ(finding("straggler").rank, 1);
  EXPECT_THAT(finding("straggler").assumption, HasSubstr("ranks 1, 4"));
  EXPECT_THAT(finding("straggler").saving_ns_per_step.value_or(0), is_about_ms(30));
}

TEST_F(Ranks, OneRankOfTheJobIsToldWhomItWaitsFor) {
  add_ranks(2);
  add_steps(5, {10, 40});
  run({.rank = 0});
  ASSERT_EQ(report.ranks.size(), 1);
  EXPECT_EQ(of(0).waiting_ns, 5 * 30 * ms);
  EXPECT_EQ(finding("straggler").rank, 1);
}

TEST_F(Ranks, RanksThatTakeTurnsAtBeingLastAreNoStragglers) {
  add_ranks(2);
  for (int round = 0; round < 4; ++round) {
    add_step({10, 40});
    add_step({40, 10});
  }
  run();
  EXPECT_EQ(status("straggler").status, Status::clean);
}

TEST_F(Ranks, ARankThatIsAlwaysALittleLateIsNoStraggler) {
  add_ranks(2);
  add_steps(8, {40, 42});
  run();
  EXPECT_EQ(status("straggler").status, Status::clean);
  EXPECT_EQ(status("exposed-communication").status, Status::clean);
}

TEST_F(Ranks, TwoLateStepsProveNothing) {
  add_ranks(2);
  add_steps(2, {10, 40});
  run();
  EXPECT_THAT(status("straggler").how_to_check, HasSubstr("3 or more steps"));
}

TEST_F(Ranks, AMissingRankMayBeTheStraggler) {
  add_ranks(2, {.world_size = 8});
  add_steps(5, {10, 10});
  run();
  EXPECT_EQ(report.job.missing_ranks, 6);
  EXPECT_THAT(status("straggler").how_to_check, HasSubstr("2 of 8 ranks"));
}

TEST_F(Ranks, AJobWithoutCollectivesIsClean) {
  add_ranks(1);
  ranks[0].span("matmul", 0, 10 * ms);
  run();
  EXPECT_EQ(status("straggler").status, Status::clean);
  EXPECT_EQ(status("exposed-communication").status, Status::clean);
}

TEST_F(Ranks, OneRankAloneCannotTellWaitingFromTransfer) {
  add_ranks(1);
  add_steps(4, {10}, 20);
  run();
  EXPECT_EQ(status("straggler").status, Status::not_checked);
  const Finding exposed = finding("exposed-communication");
  EXPECT_EQ(exposed.observed_ns, 4 * 20 * ms);
  EXPECT_THAT(exposed.saving_ns_per_step.value_or(0), is_about_ms(10));
  EXPECT_THAT(exposed.summary, HasSubstr("includes waiting"));
}

TEST_F(Ranks, OnlyWhatNoKernelOverlapsIsExposed) {
  add_ranks(1);
  ranks[0].on_gpu("gemm", 0, 30 * ms, {.stream = 7});
  ranks[0].on_gpu("ncclKernel_AllReduce", 10 * ms, 40 * ms, {.stream = 9});
  run();
  EXPECT_EQ(finding("exposed-communication").observed_ns, 10 * ms);
}

TEST(PackedSkeletons, LoseNothing) {
  constexpr auto origin = Skeleton::Bound::origin;
  const Skeleton::Moment bounds{{origin, INT64_MAX}, {70'000, -1}, {3, INT64_MIN}, {0, 128}};
  const Skeleton copy = PackedSkeleton{
      {.collectives = {{bounds, 0.3}, {}},
       .periods = {{{}, bounds}},
       .has_free_collectives =
           true}}.unpack();
  using testing::FieldsAre;
  const auto is_whole = testing::ElementsAre(FieldsAre(origin, INT64_MAX), FieldsAre(70'000, -1),
                                             FieldsAre(3, INT64_MIN), FieldsAre(0, 128));
  EXPECT_THAT(copy.collectives,
              testing::ElementsAre(FieldsAre(is_whole, 0.3), FieldsAre(testing::IsEmpty(), 1)));
  EXPECT_THAT(copy.periods, testing::ElementsAre(FieldsAre(testing::IsEmpty(), is_whole)));
  EXPECT_TRUE(copy.has_free_collectives);
}

}  // namespace
}  // namespace stepscope::analyzer
