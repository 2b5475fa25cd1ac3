#include "viewer/model/follower.h"

#include <gmock/gmock.h>

#include <thread>

#include "tests/support/long_trace.h"
#include "tests/support/temporary_folder.h"
#include "tests/viewer/sketched_job.h"

namespace stepscope::viewer {
namespace {

using namespace std::chrono_literals;

class Following : public testing::Test {
 protected:
  void open() {
    document = Loading{{path}}.take().document;
    focus = std::make_unique<Focus>(*document);
  }

  // Returns whether there was something new.
  bool follow() {
    now += 1h;
    Loading::Result result = follower.poll(*focus, now);
    for (; follower.is_reading(); std::this_thread::sleep_for(1ms))
      result = follower.poll(*focus, now);
    if (!result.document) return false;
    auto newer = std::make_unique<Focus>(*result.document);
    newer->take_over(*focus);
    focus = std::move(newer);
    document = std::move(result.document);
    return true;
  }

  void look_at(const Interval& time) {
    focus->tab = Tab::timeline;
    focus->view.show(time);
    focus->view.arrive();
  }

  const std::vector<trace::Step>& steps() const { return document->ranks[0].linked.steps; }

  test::TemporaryFolder folder;
  std::filesystem::path path = folder / "run.sqlite";
  std::unique_ptr<Document> document;
  std::unique_ptr<Focus> focus;
  Follower follower{{path}};
  Follower::Clock::time_point now;
};

class FollowingLive : public Following {
 protected:
  FollowingLive() {
    record(4);
    open();
  }

  void record(int count) {
    for (; count > 0; --count, ++recorded) sketch_step(job, recorded, recorded * ms);
    writer.commit();
    // Files tell their time in ticks, and two commits may fall into one.
    std::filesystem::last_write_time(path, std::chrono::file_clock::now() + recorded * 1s);
  }

  trace::Writer writer{path, trace::Writer::Mode::live};
  test::TraceSketch job{writer, {.metadata = {{trace::Source::resume_key, ""}}}};
  int recorded = 0;
};

TEST_F(FollowingLive, ReadsAgainOnlyWhatHasChangedAndEndsWithTheJob) {
  record(2);
  ASSERT_TRUE(follow());
  EXPECT_EQ(steps().size(), 6U);
  EXPECT_FALSE(follow());
  job.catalog.sources[job.source].metadata.clear();
  record(1);
  ASSERT_TRUE(follow());
  EXPECT_FALSE(follower.is_busy(*focus));
}

TEST_F(FollowingLive, AViewAtTheEndMovesOnAndAnotherStays) {
  look_at({3 * ms, 4 * ms});
  record(2);
  ASSERT_TRUE(follow());
  EXPECT_EQ(focus->view.destination(), (Interval{5 * ms, 6 * ms}));
  look_at({1 * ms, 2 * ms});
  focus->layout.toggle_pinned({0, 1});
  record(2);
  ASSERT_TRUE(follow());
  EXPECT_EQ(focus->view.destination(), (Interval{1 * ms, 2 * ms}));
  EXPECT_EQ(focus->tab, Tab::timeline);
  EXPECT_TRUE(focus->layout.is_pinned({0, 1}));
}

TEST_F(FollowingLive, WaitsWhileSomethingIsSelected) {
  focus->select(EventRef{0, EventType::span, 1});
  record(2);
  EXPECT_FALSE(follow());
  focus->release();
  EXPECT_TRUE(follow());
}

TEST_F(Following, GoingToAStepThatWasPassedOverReadsIt) {
  test::LongTrace::write(path);
  open();
  constexpr std::uint32_t step = 3333;
  ASSERT_TRUE(steps()[step].is_unread);
  EXPECT_FALSE(follow());
  focus->go_to(EventRef{0, EventType::step, step});
  focus->view.arrive();
  ASSERT_TRUE(follow());
  EXPECT_TRUE(steps()[step].has_detail);
  EXPECT_EQ(focus->selected, (EventRef{0, EventType::step, step}));
  EXPECT_FALSE(follow());
}

}  // namespace
}  // namespace stepscope::viewer
