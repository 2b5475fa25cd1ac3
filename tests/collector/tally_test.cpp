// An allocator that counts its blocks between windows.
#include <gmock/gmock.h>
#include <stepscope/tally.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <random>
#include <ranges>
#include <thread>

#include "tests/collector/manual_recording.h"
#include "trace/model/counted_memory.h"

namespace stepscope::testing {
namespace {

using ::testing::ElementsAre;

// Allocators cannot be withdrawn, so all tests share this one, and leave it empty.
class CountingAllocator {
 public:
  static CountingAllocator& get() {
    static CountingAllocator allocator;
    return allocator;
  }

  void allocate(int number, std::int64_t bytes) {
    const std::scoped_lock lock{mutex_};
    const bool is_counted = stepscope_tally_allocate(tally_, bytes, category) != 0;
    if (!is_counted) stepscope_allocate(device, address(number), bytes, category);
    blocks_[number] = {.bytes = bytes, .is_counted = is_counted};
    counted_ += is_counted ? 1 : 0;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_ += bytes);
  }

  // False if there is no such block.
  bool free(int number) {
    const std::scoped_lock lock{mutex_};
    const auto block = blocks_.extract(number);
    if (!block) return false;
    if (block.mapped().is_counted) {
      stepscope_tally_free(tally_, block.mapped().bytes, category);
    } else {
      stepscope_tally_report(tally_);
      stepscope_free(device, address(number));
    }
    live_bytes_ -= block.mapped().bytes;
    return true;
  }

  // These two start over when they are asked.
  std::int64_t take_peak() { return std::exchange(peak_bytes_, live_bytes_); }
  int take_counted() { return std::exchange(counted_, 0); }

 private:
  static constexpr stepscope_device device = 3;
  static constexpr stepscope_category category = STEPSCOPE_CATEGORY_ACTIVATION;

  struct Block {
    std::int64_t bytes = 0;
    bool is_counted = false;
  };

  CountingAllocator() {
    stepscope_add_allocator([](void*) { get().census(); }, nullptr);
  }

  void visit(bool wants_blocks) {
    const std::scoped_lock lock{mutex_};
    stepscope_tally_report(tally_);
    if (!wants_blocks) return;
    stepscope_tally_clear(tally_);
    for (auto& [number, block] : blocks_) {
      if (std::exchange(block.is_counted, false))
        stepscope_tally_list(tally_, address(number), block.bytes, category);
    }
  }

  void census() {
    const std::scoped_lock lock{mutex_};
    // Other tests expect no device of ours.
    if (blocks_.empty()) return;
    for (const auto& [number, block] : blocks_) {
      if (!block.is_counted) stepscope_live_block(device, address(number), block.bytes, category);
    }
    stepscope_census_done(device, -1);
  }

  std::mutex mutex_;
  std::map<int, Block> blocks_;
  std::int64_t live_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  int counted_ = 0;
  stepscope_tally* tally_ = stepscope_add_tally(
      device, [](void*, int wants_blocks) { get().visit(wants_blocks != 0); }, nullptr);
};

class Tally : public ::testing::Test {
 protected:
  static constexpr int blocks = 60;

  ~Tally() override {
    for (int number = 0; number < blocks; ++number) allocator.free(number);
    allocator.take_peak();
    allocator.take_counted();
  }

  static std::vector<std::int64_t> peaks_of(const Recorded& run) {
    const auto peaks = run.events.steps | std::views::transform(&trace::Step::peak_bytes);
    return {peaks.begin(), peaks.end()};
  }

  CountingAllocator& allocator = CountingAllocator::get();
  const spool::Plan no_detail{.schedule = {.skip_first = 1000, .active = 1}};
};

TEST_F(Tally, EveryPeakIsExactWhateverThreadsDo) {
  const spool::Plan plan{.schedule = {.wait = 9, .active = 1}};
  ManualRecording recording{&plan};
  const auto churn = [&](int first_block, int seed) {
    std::mt19937 chance(seed);
    for (int round = 0; round < 200; ++round) {
      const int number = first_block + static_cast<int>(chance() % (blocks / 2));
      if (!allocator.free(number))
        allocator.allocate(number, static_cast<int>(1 + chance() % 1000));
    }
  };
  std::vector<std::int64_t> peaks;
  for (int number = 0; number < 55; ++number) {
    {
      const std::jthread other{churn, blocks / 2, 1000 + number};
      churn(0, number);
    }
    peaks.push_back(allocator.take_peak());
    step();
    if (number % 7 == 0) recording.drain();
  }
  const Recorded run = recording.finish();

  EXPECT_GT(allocator.take_counted(), 9000);
  EXPECT_EQ(peaks_of(run), peaks);
  EXPECT_EQ(std::ranges::max(run.events.memory, {}, &trace::MemoryEvent::total_bytes).total_bytes,
            std::ranges::max(peaks));
  EXPECT_EQ(run.events.memory.back().total_bytes, allocator.take_peak());
}

TEST_F(Tally, TotalsAreRightAgainAfterALoss) {
  ManualRecording recording{&no_detail};
  allocator.allocate(0, 1000);
  step();
  allocator.allocate(1, 20);
  allocator.allocate(2, 300);
  step();
  recording.fill_spool();
  allocator.free(0);
  allocator.free(2);
  recording.drain();
  allocator.allocate(3, 900);
  step();
  allocator.allocate(4, 5);
  step();
  const Recorded run = recording.finish();
  EXPECT_THAT(peaks_of(run), ElementsAre(1000, 1320, 1320, 925));
  EXPECT_GT(run.health(trace::HealthCode::dropped), 0);
}

TEST_F(Tally, TheNextRecordingKnowsBlocksThatWereOnlyCounted) {
  {
    ManualRecording first{&no_detail};
    step();
    for (int number = 0; number < 3; ++number) allocator.allocate(number, 100);
    ASSERT_GE(allocator.take_counted(), 2);
    first.finish();
  }
  ManualRecording second;
  for (int number = 0; number < 3; ++number) allocator.free(number);
  std::vector<std::int64_t> totals;
  const Recorded run = second.finish();
  for (const trace::MemoryEvent& event : run.events.memory) {
    EXPECT_FALSE(trace::is_of_counted_blocks(event));
    totals.push_back(event.total_bytes);
  }
  EXPECT_THAT(totals, ElementsAre(100, 200, 300, 200, 100, 0));
}

// That is how the recorder tells a long step from a hang.
TEST_F(Tally, AThreadListsOneBlockAfterEachPoll) {
  ManualRecording recording{&no_detail};
  step();
  allocator.allocate(0, 1);
  allocator.take_counted();
  recording.drain();
  for (int number = 1; number <= 10; ++number) allocator.allocate(number, 1);
  EXPECT_EQ(allocator.take_counted(), 9);
}

}  // namespace
}  // namespace stepscope::testing
