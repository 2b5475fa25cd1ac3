#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;
using trace::MemoryAction;

std::int64_t bytes_of(const BytesByCategory& bytes, Category category) {
  return bytes[static_cast<std::size_t>(category)];
}

using Memory = Analysis;

TEST_F(Memory, EachCategoryHasItsOwnPeakAndItsShareOfThePeak) {
  job.memory({.time_ns = 0,
              .bytes = 100,
              .action = MemoryAction::preexisting,
              .category = Category::parameter});
  job.memory({.time_ns = 1, .bytes = 50, .category = Category::temporary});
  job.memory({.time_ns = 2,
              .bytes = 50,
              .action = MemoryAction::recategorize,
              .category = Category::activation,
              .previous_category = Category::temporary});
  job.memory({.time_ns = 3, .bytes = 20, .category = Category::gradient});
  job.memory(
      {.time_ns = 4, .bytes = 50, .action = MemoryAction::free, .category = Category::activation});
  job.memory({.time_ns = 5, .bytes = 10, .category = Category::gradient});
  const MemoryUse use = first_rank().memory.at(0);
  EXPECT_EQ(use.peak.total_bytes, 170);
  EXPECT_EQ(bytes_of(use.peak.bytes, Category::temporary), 0);
  EXPECT_EQ(bytes_of(use.peak.bytes, Category::gradient), 20);
  EXPECT_EQ(bytes_of(use.peak_by_category, Category::gradient), 30);
  EXPECT_EQ(use.peak_reserved_bytes, std::nullopt);
}

TEST_F(Memory, IncludesWhatTheAllocatorsTotalImplies) {
  job.memory({.time_ns = 0,
              .bytes = 30,
              .total_bytes = 970,
              .reserved_bytes = 2048,
              .action = MemoryAction::free});
  job.memory({.time_ns = 1, .bytes = 10, .total_bytes = 980});
  const MemoryUse use = first_rank().memory.at(0);
  EXPECT_EQ(use.peak.total_bytes, 1000);
  EXPECT_EQ(use.peak_reserved_bytes, 2048);
}

TEST_F(Memory, IncludesWhatLaterFreesImply) {
  job.memory({.time_ns = 0, .bytes = 10});
  job.memory({.time_ns = 1, .bytes = 40, .action = MemoryAction::free});
  EXPECT_EQ(first_rank().memory.at(0).peak.total_bytes, 40);
}

TEST_F(Memory, ProcessesAddUpOnlyWhileTheyLive) {
  job.memory({.time_ns = 0, .bytes = 100});
  job.span("work", 0, 50);
  test::TraceSketch{builder}.memory({.time_ns = 10, .bytes = 20});
  test::TraceSketch{builder}.memory({.time_ns = 60, .bytes = 110});
  EXPECT_EQ(first_rank().memory.at(0).peak.total_bytes, 120);
}

TEST_F(Memory, ChosenStepsInheritWhatIsLive) {
  job.memory({.time_ns = 0, .bytes = 500});
  job.memory({.time_ns = 1, .bytes = 400, .action = MemoryAction::free});
  job.step(2, 10, 20);
  job.memory({.time_ns = 30, .bytes = 900});
  EXPECT_EQ(first_rank({.steps = {2, 2}}).memory.at(0).peak.total_bytes, 100);
}

TEST_F(Memory, TheThinnedCurveKeepsASpike) {
  for (std::int64_t time_ns = 0; time_ns < 100'000; time_ns += 2) {
    const std::int64_t bytes = time_ns == 51'234 ? 9999 : 1;
    job.memory({.time_ns = time_ns, .bytes = bytes});
    job.memory({.time_ns = time_ns + 1, .bytes = bytes, .action = MemoryAction::free});
  }
  const MemoryUse use = first_rank().memory.at(0);
  EXPECT_LT(use.curve.size(), 3000U);
  EXPECT_THAT(use.curve, testing::Contains(testing::Field(&MemorySample::total_bytes, 9999)));
}

}  // namespace
}  // namespace stepscope::analyzer
