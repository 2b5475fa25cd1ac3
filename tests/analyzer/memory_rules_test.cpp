#include <algorithm>

#include "tests/analyzer/memory_fixture.h"

namespace stepscope::analyzer {
namespace {

using testing::Contains;
using testing::HasSubstr;
using trace::Category;

constexpr std::int64_t mib = 1 << 20;

class MemoryRules : public Blocks {
 protected:
  // Steps of 100 ns, each with 64 MiB of work in its middle.
  void train(std::int64_t steps, bool marks_steps = true) {
    for (std::int64_t number = 0; number < steps; ++number) {
      if (marks_steps) job.step(number, 100 * number, 100 * number + 100);
      block(64 * mib, 100 * number + 10, 100 * number + 90);
    }
  }

  // Makes a block in each of these steps, which lives until the step that `end` gives.
  void keep(std::int64_t first, std::int64_t last, auto end, trace::MemoryEvent event = {}) {
    for (std::int64_t number = first; number <= last; ++number) {
      const std::int64_t freed = end(number);
      block(mib, 100 * number + 20, freed == never ? never : 100 * freed + 5, event);
    }
  }
  static std::int64_t for_good(std::int64_t /*step*/) { return never; }

  void reserve(std::int64_t time_ns, std::int64_t bytes) {
    job.memory(
        {.time_ns = time_ns, .reserved_bytes = bytes, .action = trace::MemoryAction::reserve});
  }

  Status status(std::string_view rule) {
    const Report result = report();
    for (const Finding& each : result.findings) {
      if (each.rule == rule) finding = each;
    }
    return std::ranges::find(result.rules, rule, &RuleStatus::rule)->status;
  }

  static Evidence::value_type figure(const char* key, std::int64_t value) { return {key, value}; }

  Finding finding;
};

class Leak : public MemoryRules {
 protected:
  Status verdict() { return status("memory-leak"); }
};

TEST_F(Leak, IsInAModuleWhereNoLineIsKnown) {
  train(10);
  keep(0, 9, for_good, {.module = job.catalog.intern("1")});
  ASSERT_EQ(verdict(), Status::finding);
  EXPECT_EQ(finding.location, "module 1");
}

TEST_F(Leak, NamesItsMakerItsRateAndTheStepsLeft) {
  job.catalog.devices[job.host].memory_bytes = 174 * mib;
  train(10);
  keep(0, 9, for_good,
       {.owner = site_at("softmax", "model.py", 12),
        .module = job.catalog.intern("head"),
        .category = Category::activation});
  ASSERT_EQ(verdict(), Status::finding);
  EXPECT_EQ(finding.location, "model.py:12");
  EXPECT_THAT(finding.summary, HasSubstr("activation memory made by softmax in module head"));
  EXPECT_THAT(finding.fix, HasSubstr("loss.item()"));
  EXPECT_THAT(finding.evidence, Contains(figure("bytes_per_step", mib)));
  EXPECT_THAT(finding.evidence, Contains(figure("steps_left", 100)));
  EXPECT_EQ(finding.saving_bytes, 9 * mib);
}

TEST_F(Leak, OfOutputsIsNotPutDownToTheBatchesThatTheirGraphsHold) {
  train(10);
  for (int tensor = 0; tensor < 2; ++tensor)
    keep(0, 9, for_good, {.owner = site_at("cat", "train.py", 10), .category = Category::input});
  keep(0, 9, for_good,
       {.owner = site_at("linear", "train.py", 17), .category = Category::activation});
  ASSERT_EQ(verdict(), Status::finding);
  EXPECT_EQ(finding.location, "train.py:17");
  EXPECT_THAT(finding.fix, HasSubstr("holds its graph"));
}

TEST_F(Leak, IsNotTheFirstStepsState) {
  train(20);
  keep(0, 2, for_good);
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Leak, IsNotACacheThatLevelsOff) {
  train(40);
  keep(0, 35, for_good);
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Leak, IsNotASawtooth) {
  train(39);
  keep(0, 38, [](std::int64_t step) { return step < 20 ? 20 : never; });
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Leak, IsNotAQueueOfBatchesThatFills) {
  train(40);
  keep(0, 39, [](std::int64_t step) { return step < 26 ? step * 3 / 2 + 1 : never; },
       {.category = Category::input});
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Leak, IsNotAFewBytes) {
  train(20);
  for (std::int64_t number = 0; number < 20; ++number) block(512, 100 * number + 20, never);
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Leak, MayBeOfBatches) {
  train(12);
  keep(0, 11, for_good, {.category = Category::input});
  EXPECT_EQ(verdict(), Status::finding);
}

TEST_F(Leak, ShowsUnderASawtooth) {
  train(40);
  keep(0, 39, for_good);
  keep(0, 39, [](std::int64_t step) { return step / 5 * 5 + 5; });
  ASSERT_EQ(verdict(), Status::finding);
  EXPECT_THAT(finding.evidence, Contains(figure("bytes_per_step", mib)));
}

TEST_F(Leak, MayBeginLate) {
  train(40);
  keep(18, 39, for_good);
  EXPECT_EQ(verdict(), Status::finding);
}

TEST_F(Leak, MayBeOneBlockThatIsReplacedByALargerOne) {
  train(10);
  for (std::int64_t number = 0; number < 10; ++number)
    block((number + 1) * mib, 100 * number + 20, 100 * number + 130);
  EXPECT_EQ(verdict(), Status::finding);
}

TEST_F(Leak, IsFoundWithoutStepsOrSpans) {
  train(10, false);
  keep(0, 9, for_good);
  ASSERT_EQ(verdict(), Status::finding);
  EXPECT_THAT(finding.evidence, Contains(figure("bytes_per_step", mib)));
}

TEST_F(Leak, IsNotTheLayersOfOnePass) {
  keep(0, 23, for_good);
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Leak, NeedsEnoughSteps) {
  train(3);
  keep(0, 2, for_good);
  EXPECT_EQ(verdict(), Status::not_checked);
}

TEST_F(Leak, NeedsMemoryEvents) {
  job.step(0, 0, 100);
  EXPECT_EQ(verdict(), Status::not_checked);
}

class Fragmentation : public MemoryRules {
 protected:
  Status verdict() { return status("memory-fragmentation"); }
};

TEST_F(Fragmentation, SavesWhatIsReservedBeyondThePeak) {
  train(6);
  reserve(0, 100 * mib);
  block(mib, 1, 2, {.reserved_bytes = 100 * mib});
  block(mib, 201, 202, {.reserved_bytes = 300 * mib, .owner = site_at("cat", "data.py", 3)});
  ASSERT_EQ(verdict(), Status::finding);
  EXPECT_EQ(finding.saving_bytes, 236 * mib);
  EXPECT_EQ(finding.location, "data.py:3");
}

TEST_F(Fragmentation, IsFoundWithoutStepsOrSpans) {
  block(64 * mib, 0, 1, {.reserved_bytes = 300 * mib});
  EXPECT_EQ(verdict(), Status::finding);
}

TEST_F(Fragmentation, IsNotAReserveThatWasGivenBack) {
  train(6);
  reserve(0, 300 * mib);
  reserve(150, 70 * mib);
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Fragmentation, IsNotASmallAmount) {
  block(mib, 0, 1, {.reserved_bytes = 20 * mib});
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Fragmentation, IsNotASmallPartOfTheDevice) {
  job.catalog.devices[job.host].memory_bytes = 80'000 * mib;
  block(64 * mib, 0, 1, {.reserved_bytes = 300 * mib});
  EXPECT_EQ(verdict(), Status::clean);
}

TEST_F(Fragmentation, NeedsAGpusReserve) {
  job.sink.add(trace::MemoryEvent{.bytes = mib, .thread = job.thread, .device = job.gpu});
  EXPECT_EQ(verdict(), Status::not_checked);
}

}  // namespace
}  // namespace stepscope::analyzer
