#include <numeric>

#include "tests/analyzer/memory_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using trace::Category;
using trace::Kind;
using trace::MemoryAction;
using trace::Role;

using Peak = Blocks;

TEST_F(Peak, IsDividedByModuleAndLineAsItWasThen) {
  const trace::MemoryEvent by_encoder{.owner = site_at("linear", "model.py", 7),
                                      .module = job.catalog.intern("encoder"),
                                      .category = Category::activation};
  block(900, 0, 1, by_encoder);
  block(600, 2, 9, by_encoder);
  block(300, 3, never, by_encoder);
  block(200, 4, 8, {.module = job.catalog.intern("head"), .category = Category::input});
  job.memory({.time_ns = 10,
              .address = 3,
              .bytes = 300,
              .action = MemoryAction::recategorize,
              .category = Category::gradient,
              .previous_category = Category::activation});
  const Holdings held = first_rank().memory.at(0).at_peak;
  EXPECT_THAT(held.by_module,
              ElementsAre(FieldsAre(900, 2, Category::activation, "", "encoder", ""),
                          FieldsAre(200, 1, Category::input, "", "head", "")));
  EXPECT_THAT(held.by_line,
              ElementsAre(FieldsAre(900, 2, Category::activation, "", "", "model.py:7")));
  EXPECT_THAT(held.largest_blocks.at(1),
              FieldsAre(300, 1, Category::activation, "linear", "encoder", "model.py:7"));
  EXPECT_EQ(held.unseen_bytes, 0);
}

TEST_F(Peak, AddsUpTheLayersOfADeepModel) {
  for (int layer = 0; layer < 40; ++layer) {
    const std::string number = std::to_string(layer);
    block(10, layer, never, {.module = job.catalog.intern("blocks." + number + ".fc1.Linear_7")});
  }
  EXPECT_THAT(first_rank().memory.at(0).at_peak.by_module,
              ElementsAre(FieldsAre(400, 40, Category::unknown, "", "blocks.*.fc1.Linear_*", "")));
}

TEST_F(Peak, LeavesOutTheBlocksOfAProcessThatHasEnded) {
  test::TraceSketch{builder}.memory({.time_ns = 0, .address = 1, .bytes = 20});
  block(100, 5, never);
  EXPECT_EQ(first_rank().memory.at(0).at_peak.largest_blocks.size(), 1U);
}

TEST_F(Peak, OfEachStepIncludesWhatItInherits) {
  for (const std::int64_t number : {0, 1, 2, 3}) job.step(number, 10 * number, 10 * number + 10);
  block(100, 12, 21);
  block(30, 22, never);
  const RankReport rank = first_rank();
  EXPECT_EQ(rank.steps[0].peak_bytes, trace::absent);
  EXPECT_EQ(rank.steps[1].peak_bytes, 100);
  EXPECT_EQ(rank.steps[2].peak_bytes, 100);
  EXPECT_EQ(rank.steps[3].peak_bytes, 30);
  EXPECT_EQ(rank.memory.at(0).periods.at(1).end.total_bytes, 30);
}

// Two steps of a source that declares no categories.
class Inferred : public Blocks {
 protected:
  Inferred() {
    job.catalog.sources[job.source].categories = trace::Provenance::none;
    for (const std::int64_t start : {0, 100}) {
      job.step(start / 100, start, start + 100);
      span("to", start + 1, start + 5, Kind::op);
      span("zero_grad", start + 6, start + 9, Kind::range, Role::zero_grad);
      span("linear", start + 10, start + 20, Kind::op);
      span("addmm", start + 12, start + 18, Kind::op, Role::matmul);
      span("relu", start + 21, start + 25, Kind::op);
      for (const std::int64_t node : {start + 30, start + 50}) {
        span("MmBackward", node, node + 15, Kind::backward);
        span("mm", node + 1, node + 10, Kind::op, Role::matmul);
      }
      span("step", start + 70, start + 90, Kind::range, Role::optimizer_step);
      span("sqrt", start + 71, start + 75, Kind::op);
    }
  }

  void span(std::string_view name, std::int64_t start_ns, std::int64_t end_ns, Kind kind,
            Role role = {}) {
    job.sink.add(trace::Span{.start_ns = start_ns,
                             .duration_ns = end_ns - start_ns,
                             .thread = job.thread,
                             .site = job.site(name, kind, role)});
  }
};

TEST_F(Inferred, CategoriesFollowFromWhereABlockIsMadeAndFreed) {
  block(1, 2, 104);
  block(2, 13, 19);
  block(4, 14, 60);
  block(8, 32, 62);
  block(16, 33, 107);
  block(32, 72, never);
  block(64, 95, never);
  block(128, 173, 180);
  const MemoryUse use = first_rank().memory.at(0);
  EXPECT_TRUE(use.has_inferred_categories);
  EXPECT_THAT(use.peak_by_category, ElementsAre(0, 32, 1, 128, 4, 16, 8, 64));
  EXPECT_THAT(use.peak.bytes, ElementsAre(0, 32, 0, 128, 0, 0, 0, 64));
  EXPECT_EQ(use.at_peak.largest_blocks.at(0).op, "sqrt");
}

TEST_F(Inferred, WhatWasThereBeforeIsUnknownUnlessZeroGradFreesIt) {
  block(30, never, 7, {.total_bytes = 970});
  const MemoryUse use = first_rank().memory.at(0);
  EXPECT_THAT(use.peak.bytes, ElementsAre(0, 0, 0, 0, 0, 30, 0, 970));
  EXPECT_EQ(use.at_peak.unseen_bytes, 1000);
}

TEST_F(Inferred, WeightsMadeAheadOfTheLoopAreNoInput) {
  block(50, 2, never);
  EXPECT_FALSE(first_rank().memory.at(0).has_categories);
}

TEST_F(Inferred, WithoutAddressesAFreeIsNotOfTheResultJustMade) {
  job.memory({.time_ns = 2, .bytes = 8});
  job.memory({.time_ns = 102, .bytes = 8});
  job.memory({.time_ns = 108, .bytes = 8, .action = MemoryAction::free});
  EXPECT_THAT(first_rank().memory.at(0).peak.bytes, ElementsAre(0, 0, 16, 0, 0, 0, 0, 0));
}

TEST_F(Inferred, ALostFreeMakesNoCategoryNegative) {
  block(100, 14, never, {.total_bytes = 100});
  block(150, 32, never, {.total_bytes = 150});
  const MemorySample peak = first_rank().memory.at(0).peak;
  EXPECT_THAT(peak.bytes, testing::Each(testing::Ge(0)));
  EXPECT_EQ(std::reduce(peak.bytes.begin(), peak.bytes.end()), 150);
}

}  // namespace
}  // namespace stepscope::analyzer
