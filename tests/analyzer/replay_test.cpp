// Each answer is worked out on paper. Times are in milliseconds, where latencies round to nothing.
#include "analyzer/replay/edited_delays.h"
#include "analyzer/replay/job_replay.h"
#include "base/error.h"
#include "tests/analyzer/analysis_fixture.h"
#include "tests/analyzer/gpu_fixture.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;

constexpr std::int64_t ms = 1'000'000;

auto is_about_ms(double wanted) {
  const auto wanted_ns = static_cast<std::int64_t>(wanted * ms);
  return testing::AllOf(testing::Ge(wanted_ns - ms / 10), testing::Le(wanted_ns + ms / 10));
}

class Replay : public Analysis {
 protected:
  void host(std::string_view name, Kind kind, Role role, std::int64_t from_ms, std::int64_t to_ms) {
    job.sink.add(trace::Span{.start_ns = from_ms * ms,
                             .duration_ns = (to_ms - from_ms) * ms,
                             .thread = job.thread,
                             .site = job.site(name, kind, role)});
  }
  void sync(std::int64_t from_ms, std::int64_t to_ms) {
    host("cudaStreamSynchronize", Kind::runtime, Role::sync, from_ms, to_ms);
  }
  void kernel(std::string_view name, std::int64_t launch_ms, std::int64_t from_ms,
              std::int64_t to_ms, std::int64_t stream = 7) {
    job.launch(launch_ms * ms, ++correlation);
    job.on_gpu(name, from_ms * ms, to_ms * ms, {.stream = stream, .correlation = correlation});
  }
  void step(std::int64_t from_ms, std::int64_t to_ms) {
    job.step(steps++, from_ms * ms, to_ms * ms);
  }

  std::int64_t saving_per_step(std::string_view question) {
    const RankReport rank = first_rank({.what_ifs = {WhatIf{question}}});
    EXPECT_THAT(rank.replayed_ns - rank.critical_path.total_ns(), is_about_ms(0));
    return rank.answers.at(0).saving_ns / rank.steady_steps;
  }

  // Launches at 0 and 21 ms into a step of 40, with a sync between that ends at 12.
  void add_step_with_a_sync(std::int64_t at) {
    kernel("first", at, at, at + 12);
    sync(at + 1, at + 12);
    kernel("second", at + 21, at + 21, at + 40);
    sync(at + 22, at + 40);
    step(at, at + 40);
  }

  std::int64_t correlation = 0;
  std::int64_t steps = 0;
};

TEST_F(Replay, HalvingTheKernelsOfALaunchBoundStepSavesNothing) {
  for (std::int64_t at = 0; at < 120; at += 10) kernel("add", at, at, at + 4);
  for (std::int64_t at = 0; at < 120; at += 40) step(at, at + 40);
  EXPECT_THAT(saving_per_step("add=2x"), is_about_ms(0));
}

TEST_F(Replay, HalvingTheKernelsOfAKernelBoundStepSavesHalf) {
  for (std::int64_t at = 0; at < 120; at += 40) {
    for (std::int64_t k = 0; k < 4; ++k) kernel("gemm", at + k, at + 10 * k, at + 10 * k + 10);
    sync(at + 4, at + 40);
    step(at, at + 40);
  }
  EXPECT_THAT(saving_per_step("gemm=2x"), is_about_ms(20));
}

TEST_F(Replay, WorkThatIsStillQueuedCountsInItsOwnStep) {
  for (std::int64_t k = 0; k < 4; ++k) {
    kernel("gemm", 5 * k, 40 * k, 40 * k + 40);
    step(5 * k, 5 * k + 5);
  }
  EXPECT_THAT(saving_per_step("gemm=2x"), is_about_ms(20));
}

TEST_F(Replay, KernelsCannotMakeAStepFasterThanItsHost) {
  for (std::int64_t k = 0; k < 4; ++k) {
    kernel("gemm", 30 * k, 40 * k, 40 * k + 40);
    step(30 * k, 30 * k + 30);
  }
  EXPECT_THAT(saving_per_step("gemm=4x"), is_about_ms(10));
}

// Without the first sync, the 9 ms of host work after it run beside the first kernel.
TEST_F(Replay, RemovingASyncSavesTheHostWorkThatFollowedIt) {
  add_step_with_a_sync(0);
  const trace::Model model = std::move(builder).finish();
  const LinkedRank rank{model.catalog, model.ranks.at(0)};
  const Graph graph = build_graph(rank);
  const Skeleton skeleton = reduce(rank, graph, {.unblocked_calls = {rank.waits.at(0).span}});
  const std::array skeletons{&skeleton};
  EXPECT_THAT(replay_job(std::array<RankSchedule, 1>{}, skeletons).total_ns.at(0), is_about_ms(31));
}

TEST_F(Replay, TheIdleTimeAfterASyncIsChargedToIt) {
  add_step_with_a_sync(0);
  const RankReport rank = first_rank();
  EXPECT_EQ(rank.parts.by_step.at(0)[Part::compute], 31 * ms);
  EXPECT_EQ(rank.parts.by_step.at(0)[Part::host_sync], 9 * ms);
  EXPECT_THAT(rank.critical_path.gpu_ns, is_about_ms(31));
  EXPECT_THAT(rank.critical_path.host_ns, is_about_ms(9));
  EXPECT_EQ(rank.critical_path.entries.at(0).name, "second");
}

TEST_F(Replay, AWaitBetweenStreamsFollowsWhatItWaitedFor) {
  kernel("gemm", 0, 0, 20);
  kernel("ncclKernel_AllReduce", 1, 20, 30, 9);
  kernel("update", 2, 30, 32);
  step(0, 3);
  EXPECT_THAT(saving_per_step("gemm=2x"), is_about_ms(10));
}

TEST_F(Replay, FasterComputeExposesCommunicationThatWasHidden) {
  kernel("gemm", 0, 0, 10);
  kernel("ncclKernel_AllReduce", 1, 10, 28, 9);
  kernel("gemm", 2, 10, 30);
  host("Optimizer.step", Kind::range, Role::optimizer_step, 3, 5);
  kernel("update", 4, 30, 40);
  step(0, 5);
  EXPECT_THAT(saving_per_step("gemm=2x"), is_about_ms(7));  // 5 + 18 + 10, not 5 + 10 + 10.
}

TEST_F(Replay, AFasterLoopOnlyWaitsLongerForItsWorkers) {
  for (std::int64_t at = 0; at < 400; at += 40) {
    host("next", Kind::range, Role::loader_wait, at, at + 30);
    host("matmul", Kind::op, Role::matmul, at + 30, at + 40);
    step(at, at + 40);
  }
  EXPECT_THAT(saving_per_step("matmul=2x"), is_about_ms(0.5));  // Only the last step ends sooner.
}

TEST_F(Replay, ABatchThatTheLoopMakesIsWork) {
  for (std::int64_t at = 0; at < 120; at += 40) {
    host("next", Kind::range, Role::loader_work, at, at + 30);
    host("matmul", Kind::op, Role::matmul, at + 30, at + 40);
    step(at, at + 40);
  }
  EXPECT_THAT(saving_per_step("matmul=2x"), is_about_ms(5));
}

TEST_F(Replay, AnImpossibleKernelIsNotOnTheCriticalPath) {
  kernel("broken", 0, 0, 900);
  kernel("gemm", 1, 1, 20);
  sync(2, 20);
  step(0, 20);
  const RankReport rank = first_rank();
  EXPECT_THAT(rank.critical_path.total_ns(), is_about_ms(20));
  EXPECT_EQ(rank.critical_path.entries.at(0).name, "gemm");
}

TEST_F(Replay, AGapAfterALaunchWithNoRecordIsUntracedWork) {
  kernel("before", 0, 0, 10);
  host("cudaGraphLaunch", Kind::runtime, Role::launch, 1, 2);
  kernel("after", 3, 30, 40);
  sync(4, 40);
  step(0, 40);
  const RankReport rank = first_rank();
  EXPECT_EQ(rank.parts.steady_ns[Part::untraced], 20 * ms);
  EXPECT_THAT(rank.replayed_ns, is_about_ms(40));
}

// Two ranks, each with one collective that they reach at 10 and 30 ms and leave at 35.
TEST(JobReplay, NoRankLeavesBeforeTheLastHasCome) {
  const std::array<RankSchedule, 2> schedules{
      {{.collectives = {{{10 * ms, 35 * ms}, 0}}},
       {.clock_offset_ns = -100 * ms, .collectives = {{{130 * ms, 135 * ms}, 0}}}}};
  const auto skeleton = [](std::int64_t begin_ms, std::int64_t arrival_ms) {
    constexpr auto origin = Skeleton::Bound::origin;
    return Skeleton{.collectives = {{.arrival = {{origin, arrival_ms * ms}}}},
                    .periods = {{.begin = {{origin, begin_ms * ms}}, .end = {{0, 5 * ms}}}}};
  };
  const auto replay = [&](const Skeleton& first, const Skeleton& second,
                          const std::set<std::size_t>& punctual = {}) {
    return replay_job(schedules, std::array{&first, &second}, punctual);
  };
  const Replayed measured = replay(skeleton(0, 10), skeleton(100, 130));
  EXPECT_THAT(measured.total_ns, testing::ElementsAre(40 * ms, 40 * ms));
  EXPECT_THAT(measured.path_ns, testing::ElementsAre(10 * ms, 30 * ms));
  EXPECT_EQ(replay(skeleton(0, 5), skeleton(100, 130)).total_ns[0], 40 * ms);
  EXPECT_EQ(replay(skeleton(0, 10), skeleton(100, 115)).total_ns[0], 25 * ms);
  EXPECT_EQ(replay(skeleton(0, 10), skeleton(100, 130), {1}).total_ns[0], 20 * ms);
}

// The second rank's clock says that all of its own calls came after the meeting.
TEST(JobReplay, FollowsAChainOfAnyLength) {
  constexpr std::uint32_t calls = 200'000;
  constexpr auto origin = Skeleton::Bound::origin;
  std::array<RankSchedule, 2> schedules{{{.collectives = {{{0, 0}, 0}}}}};
  const Skeleton waiting{.collectives = {{.arrival = {{origin, 0}}}},
                         .periods = {{.begin = {{origin, 0}}, .end = {{0, 0}}}}};
  Skeleton busy;
  for (std::uint32_t at = 0; at < calls; ++at) {
    schedules[1].collectives.push_back({{at + 1, at + 1}});
    busy.collectives.push_back({.arrival = {{at == 0 ? origin : at - 1, 1}}});
  }
  schedules[1].collectives.back() = {{0, 0}, 0};
  EXPECT_EQ(replay_job(schedules, std::array{&waiting, &std::as_const(busy)}).total_ns[0], calls);
}

TEST(WhatIfQuestion, NeedsAPatternAndASpeed) {
  for (const char* wrong :
       {"", "gemm", "=2x", "gemm=", "gemm=2", "gemm=0x", "gemm=-1x", "gemm=nanx", "gpu:=2x"}) {
    EXPECT_THROW(WhatIf{wrong}, Error) << wrong;
  }
  EXPECT_NO_THROW(WhatIf{"aten::mm = 1.5 X"});
}

TEST_F(GpuAnalysis, RivalFixesTakeTheBetterAndOthersMultiply) {
  kernel("work", 0, {0, 1000});
  op("mm", trace::Role::matmul, {1000, 2000});
  const trace::Model model = std::move(builder).finish();
  const LinkedRank rank{model.catalog, model.ranks.front()};
  const Graph graph = build_graph(rank);
  Edit edit;
  for (const auto& [lever, keeps] :
       {std::pair{Lever::amount, 0.5}, {Lever::precision, 0.5}, {Lever::precision, 0.8}}) {
    Edit one;
    one.scale_gpu(0, keeps);
    one.scale_host({0, 2000 * us}, keeps);
    one.set_lever(lever);
    edit.add(one);
  }
  const EditedDelays delays{rank, graph, edit};
  std::int64_t total_ns = 0;
  for (NodeIndex node = 1; node < graph.size(); ++node) {
    for (const Edge& edge : graph.edges_to(node)) {
      if (edge.kind == Edge::Kind::gpu_work || edge.kind == Edge::Kind::host_work)
        total_ns += delays.delay_ns(edge, node).value_or(0);
    }
  }
  EXPECT_NEAR(total_ns, 750 * us, us);
}

}  // namespace
}  // namespace stepscope::analyzer
