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

class FollowingLarge : public Following {
 protected:
  static constexpr std::int64_t ranks = 40;

  FollowingLarge() {
    std::filesystem::create_directory(path);
    for (std::int64_t rank = 0; rank < ranks; ++rank) {
      trace::Writer writer{file_of(rank), trace::Writer::Mode::bulk};
      test::TraceSketch job{writer, {.rank = rank, .world_size = ranks}};
      for (int number = 0; number < sketched_steps; ++number)
        sketch_step(job, number, (7 * rank + number) * ms);
      writer.finish();
    }
    open();
  }

  std::filesystem::path file_of(std::int64_t rank) const { return path / std::to_string(rank); }
};

TEST_F(FollowingLarge, ReportsOnAllRanksAndReadsOneWhenItIsChosen) {
  EXPECT_EQ(std::ssize(document->report.ranks), ranks);
  EXPECT_LE(document->ranks.size(), 8U);
  ASSERT_FALSE(document->holds(33));
  const analyzer::Report* analyzed = &document->report;
  focus->choose({33, 5});
  ASSERT_TRUE(follow());
  EXPECT_EQ(&document->report, analyzed);
  EXPECT_EQ(focus->rank_view().linked.events.rank, 33);
  EXPECT_EQ(focus->selected, (EventRef{focus->rank, EventType::step, 5}));
  EXPECT_EQ(document->time_of(*focus->selected), document->time_of({0, EventType::step, 5}));
  EXPECT_FALSE(follower.is_busy(*focus));
}

TEST_F(FollowingLarge, LetsGoOfRanksThatWereChosenLongAgo) {
  for (std::int64_t rank = 21; rank < ranks; ++rank) {
    focus->choose({rank});
    follow();
  }
  EXPECT_TRUE(document->holds(ranks - 2));
  EXPECT_FALSE(document->holds(25));
}

TEST_F(FollowingLarge, TriesARankWhoseFileHasGoneOnlyOnce) {
  std::filesystem::remove(file_of(33));
  focus->choose({33});
  EXPECT_FALSE(follow());
  EXPECT_FALSE(follower.is_busy(*focus));
}

}  // namespace
}  // namespace stepscope::viewer
