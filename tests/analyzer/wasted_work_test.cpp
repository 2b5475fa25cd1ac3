// Work that serves nothing: graphs that are not used, padding, and the profiler's own.
#include "tests/analyzer/operators_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::HasSubstr;

constexpr std::int64_t mb = 1'000'000;

class UnusedGraph : public OperatorAnalysis {
 protected:
  // Four products that each make a megabyte. Returns the sequence of the first.
  std::int64_t forward(std::uint32_t line, bool makes_nodes = true) {
    const std::int64_t first = next_node_;
    for (int layer = 0; layer < 4; ++layer) {
      call("aten::mm", {.role = Role::matmul, .sequence = next_node_, .ns = 100'000, .line = line},
           [&] { job.memory({.time_ns = ++now_ns, .address = ++address_, .bytes = mb}); });
      next_node_ += makes_nodes;
    }
    return first;
  }
  void backward(std::int64_t first, const std::function<void()>& inside = [] {}) {
    for (std::int64_t node = first + 3; node >= first; --node)
      call("MmBackward0", {.kind = Kind::backward, .sequence = node}, inside);
  }
  void update(const std::string& name = "SGD") {
    call(name, {.kind = Kind::range, .role = Role::optimizer_step});
  }
  Status status() { return judge("unused-graph"); }

 private:
  std::int64_t next_node_ = 0;
  std::int64_t address_ = 0;
};

TEST_F(UnusedGraph, FindsATeacher) {
  forward(5);
  backward(forward(6));
  update();
  ASSERT_EQ(status(), Status::finding);
  EXPECT_EQ(found.location, "train.py:5");
  EXPECT_THAT(found.fix, HasSubstr("no_grad"));
  EXPECT_EQ(found.saving_bytes, 2 * mb);
  EXPECT_NEAR(found.saving_ns_per_step.value_or(0), 4000, 4);
}

TEST_F(UnusedGraph, FindsInference) {
  forward(5);
  forward(5);
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(found.fix, HasSubstr("inference_mode"));
}

TEST_F(UnusedGraph, AFrozenModelBuildsNone) {
  forward(5, false);
  backward(forward(6));
  update();
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(UnusedGraph, APipelinesBackwardComesLater) {
  const std::int64_t first = forward(5);
  const std::int64_t second = forward(5);
  backward(first);
  backward(second);
  update();
  forward(5);  // The trace ends before its backward pass.
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(UnusedGraph, AGeneratorWaitsForItsOwnOptimizer) {
  for (int turn = 0; turn < 2; ++turn) {
    const std::int64_t generator = forward(5);
    backward(forward(6));
    update("Adam");
    if (turn == 1) break;
    backward(generator);
    update("SGD");
  }
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(UnusedGraph, ACheckpointRecomputesInsideTheBackwardPass) {
  backward(forward(5), [&] { forward(5); });
  update();
  backward(forward(5));
  update();
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(UnusedGraph, NeedsTheLinksOfTheBackwardPass) {
  forward(5);
  update();
  EXPECT_EQ(status(), Status::not_checked);
}

class Padding : public OperatorAnalysis {
 protected:
  // Of 8 rows of 128 positions.
  void count(double longest, double tokens) {
    using Figure = std::pair<const char*, double>;
    for (const auto& [name, value] :
         {Figure{"batch.rows", 8}, Figure{"batch.length", 128}, Figure{"batch.longest", longest},
          Figure{"batch.tokens", tokens}}) {
      job.sink.add(trace::CounterSample{.time_ns = ++now_ns,
                                        .value = value,
                                        .thread = job.thread,
                                        .name = job.catalog.intern(name)});
    }
  }
  // On the GPU, each has 16 ms of work besides the 4 µs that any kernel takes.
  void model() {
    const auto run = [&](std::string_view name, Role role, std::string_view shapes) {
      call(name, {.role = role, .shapes = shapes, .ns = 10}, [&] { kernel(16'004'000); });
    };
    call("aten::embedding", {.role = Role::indexing, .shapes = "[[999,128],[8,128]]", .line = 3});
    run("aten::mm", Role::matmul, "[[1024,128],[128,128]]");
    run("aten::_scaled_dot_product_flash_attention", Role::attention, "[[8,4,128,32]]");
    run("aten::add_", Role::elementwise, "[[128,128],[128,128]]");
  }
  Status status() { return judge("padding"); }
};

TEST_F(Padding, ShorterRowsShrinkAttentionByTheSquare) {
  count(32, 8 * 24);
  model();
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(found.fix, HasSubstr("longest"));
  EXPECT_EQ(found.location, "train.py:3");
  EXPECT_NEAR(found.saving_ns_per_step.value_or(0), 12e6 + 15e6, 100);
}

TEST_F(Padding, OneLongRowCallsForPacking) {
  count(128, 8 * 32);
  model();
  ASSERT_EQ(status(), Status::finding);
  EXPECT_THAT(found.fix, HasSubstr("Pack"));
  EXPECT_NEAR(found.saving_ns_per_step.value_or(0), 2 * 12e6, 100);
}

TEST_F(Padding, IsNoRunOfLabelsThatNothingLooksUp) {
  count(32, 8 * 24);
  call("aten::embedding", {.role = Role::indexing, .shapes = "[[128,128],[1,128]]"});
  call("aten::attention", {.role = Role::attention, .shapes = "[[8,4,128,32]]"},
       [&] { kernel(16'004'000); });
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Padding, SomeIsNoFault) {
  count(128, 8 * 100);
  model();
  EXPECT_EQ(status(), Status::clean);
}

TEST_F(Padding, IsNotCheckedWhereNothingCounts) {
  model();
  EXPECT_EQ(status(), Status::not_checked);
}

TEST_F(Padding, IsCleanWithoutTokens) {
  call("aten::convolution", {.role = Role::convolution});
  EXPECT_EQ(status(), Status::clean);
}

class ProfilersCost : public OperatorAnalysis {
 protected:
  RankReport replay(std::int64_t each_ns) {
    for (int at = 0; at < 1000; ++at) call("aten::add", {.ns = each_ns});
    job.step(0, 0, now_ns);
    return first_rank({.what_ifs = {WhatIf{"add=free"}}});
  }
};

TEST_F(ProfilersCost, IsNoSaving) {
  const RankReport rank = replay(1000);
  EXPECT_EQ(rank.replayed_ns, rank.critical_path.total_ns());
  EXPECT_NEAR(rank.profiler_ns.value_or(0), 230'000, 2'000);
  EXPECT_NEAR(rank.answers.at(0).saving_ns, 770'000, 2'000);
}

TEST_F(ProfilersCost, NeverTakesAllOfAStretch) {
  EXPECT_NEAR(replay(100).profiler_ns.value_or(0), 75'000, 1'000);
}

// The estimate is 250 ns for each of 200 operators, and the steps without detail show twice that.
TEST_F(ProfilersCost, IsCorrectedByTheStepsWithoutDetail) {
  job.catalog.sources[job.source].metadata["torch_version"] = "2.13";
  for (std::int64_t number = 0; number < 20; ++number) {
    const std::int64_t start_ns = now_ns;
    const bool has_detail = number >= 10;
    for (int at = 0; has_detail && at < 200; ++at) call("aten::add", {.ns = 5'000});
    if (!has_detail) now_ns += 900'000;
    job.sink.add(trace::Step{.number = number,
                             .start_ns = start_ns,
                             .duration_ns = now_ns - start_ns,
                             .source = job.source,
                             .has_detail = has_detail});
  }
  const RankReport rank = first_rank();
  EXPECT_NEAR(rank.profiler_ns.value_or(0), rank.steady_steps * 100'000, rank.steady_steps * 2'000);
}

}  // namespace
}  // namespace stepscope::analyzer
