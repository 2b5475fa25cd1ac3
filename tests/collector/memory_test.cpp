#include <gmock/gmock.h>

#include <map>
#include <mutex>
#include <thread>

#include "tests/collector/manual_recording.h"

namespace stepscope::testing {
namespace {

using ::testing::ElementsAre;

// Allocators cannot be withdrawn, so all tests share this one, and leave it empty.
class Allocator {
 public:
  static Allocator& get() {
    static Allocator allocator;
    return allocator;
  }

  void allocate(int block, std::int64_t bytes) {
    const std::scoped_lock lock{mutex_};
    blocks_[block] = bytes;
    stepscope_allocate(device, address(block), bytes, STEPSCOPE_CATEGORY_PARAMETER);
  }

  void free(int block) {
    const std::scoped_lock lock{mutex_};
    if (blocks_.erase(block) > 0) stepscope_free(device, address(block));
  }

  void clear() { blocks_.clear(); }

 private:
  static constexpr stepscope_device device = 0;

  Allocator() {
    stepscope_add_allocator([](void* self) { static_cast<Allocator*>(self)->census(); }, this);
  }

  void census() {
    const std::scoped_lock lock{mutex_};
    for (const auto& [block, bytes] : blocks_) {
      stepscope_live_block(device, address(block), bytes, STEPSCOPE_CATEGORY_PARAMETER);
    }
    stepscope_census_done(device, -1);
  }

  std::mutex mutex_;
  std::map<int, std::int64_t> blocks_;
};

class Memory : public ::testing::Test {
 protected:
  ~Memory() override { allocator.clear(); }

  Allocator& allocator = Allocator::get();
};

// "ACTION BYTES CATEGORY = TOTAL" for each event.
std::vector<std::string> history(const Recorded& run) {
  std::vector<std::string> lines;
  lines.reserve(run.events.memory.size());
  for (const trace::MemoryEvent& event : run.events.memory) {
    lines.push_back(std::string{name_of(event.action)} + ' ' + std::to_string(event.bytes) + ' ' +
                    std::string{name_of(event.category)} + " = " +
                    std::to_string(event.total_bytes));
  }
  return lines;
}

TEST_F(Memory, EachEventStandsAlone) {
  ManualRecording recording;
  stepscope_reserved(1, 4096);
  {
    const Scope module{"head", STEPSCOPE_KIND_MODULE};
    const Operator relu{"relu"};
    const Scope detail{"detail"};
    stepscope_allocate(1, address(0), 100, STEPSCOPE_CATEGORY_TEMPORARY);
  }
  stepscope_recategorize(1, address(0), STEPSCOPE_CATEGORY_ACTIVATION);
  stepscope_free(STEPSCOPE_DEVICE_CPU, address(0));
  stepscope_free(1, address(0));
  const Recorded run = recording.finish();

  ASSERT_THAT(history(run),
              ElementsAre("reserve 0 unknown = -1", "allocate 100 temporary = 100",
                          "recategorize 100 activation = 100", "free 100 activation = 0"));
  EXPECT_EQ(run.events.memory[2].previous_category, trace::Category::temporary);
  for (const trace::MemoryEvent& event : std::span{run.events.memory}.subspan(1)) {
    EXPECT_EQ(run.model.catalog.devices[event.device].label(), "cuda:1");
    EXPECT_EQ(run.model.catalog.name(event.owner), "relu");
    EXPECT_EQ(run.text(event.module), "head");
    EXPECT_EQ(event.reserved_bytes, 4096);
  }
  EXPECT_EQ(run.source().categories, trace::Provenance::declared);
}

TEST_F(Memory, BlocksFromBeforeTheRecordingArePreexisting) {
  allocator.allocate(0, 70);
  ManualRecording recording;
  allocator.allocate(1, 5);
  allocator.free(0);
  EXPECT_THAT(history(recording.finish()),
              ElementsAre("preexisting 70 parameter = 70", "allocate 5 parameter = 75",
                          "free 70 parameter = 5"));
}

TEST_F(Memory, TotalsAreRightAgainAfterALoss) {
  ManualRecording recording;
  allocator.allocate(0, 1000);
  allocator.allocate(1, 20);
  recording.fill_spool();
  allocator.free(0);
  recording.drain();
  // There is room again, but with the free lost this would show a peak of 1920.
  allocator.allocate(2, 900);
  step();
  allocator.free(1);
  const Recorded run = recording.finish();

  EXPECT_THAT(history(run),
              ElementsAre("allocate 1000 parameter = 1000", "allocate 20 parameter = 1020",
                          "free 1000 parameter = 20", "preexisting 900 parameter = 920",
                          "free 20 parameter = 900"));
  EXPECT_EQ(run.health(trace::HealthCode::dropped), 3);
}

TEST_F(Memory, KeepsItsOrderWhenOneThreadFreesWhatAnotherAllocated) {
  constexpr int rounds = 5000;
  ManualRecording recording;
  std::atomic<int> turn = 0;
  {
    const auto take_turns = [&](int first, auto action) {
      for (int mine = first; mine < 2 * rounds; mine += 2) {
        turn.wait(mine - 1);
        action();
        ++turn;
        turn.notify_all();
      }
    };
    const std::jthread maker{[&] { take_turns(0, [&] { allocator.allocate(0, 8); }); }};
    const std::jthread user{[&] { take_turns(1, [&] { allocator.free(0); }); }};
    for (; turn < 2 * rounds; std::this_thread::sleep_for(std::chrono::microseconds{200})) {
      recording.drain();
    }
  }
  const Recorded run = recording.finish();

  const auto& events = run.events.memory;
  ASSERT_EQ(events.size(), 2 * rounds);
  ASSERT_NE(events[0].thread, events[1].thread);
  for (std::size_t index = 0; index < events.size(); ++index) {
    ASSERT_EQ(events[index].total_bytes, index % 2 == 0 ? 8 : 0);
    ASSERT_EQ(events[index].thread, events[index % 2].thread);
  }
}

}  // namespace
}  // namespace stepscope::testing
