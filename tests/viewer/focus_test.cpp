#include "viewer/model/focus.h"

#include <gmock/gmock.h>

#include "tests/viewer/sketched_job.h"
#include "viewer/model/short_name.h"

namespace stepscope::viewer {
namespace {

class Focused : public testing::Test {
 protected:
  explicit Focused(std::int64_t ranks = 1) : document{sketched_job(ranks)} {}

  const analyzer::Finding& finding(std::string_view rule) const {
    const auto& findings = document->report.findings;
    return findings.at(std::ranges::find(findings, rule, &analyzer::Finding::rule) -
                       findings.begin());
  }
  Interval selected_time() const { return document->time_of(focus.selected.value()); }
  bool shows_selection() const {
    const Interval shown = focus.view.destination();
    return shown.overlap_ns(selected_time()) == selected_time().duration_ns() &&
           shown.duration_ns() <= 300 * selected_time().duration_ns();
  }

  std::unique_ptr<Document> document;
  Focus focus{*document};
};

TEST_F(Focused, AFindingLeadsToItsLongestInstanceAndOnToTheOthers) {
  focus.go_to(finding("input-bound"));
  EXPECT_EQ(focus.tab, Tab::timeline);
  EXPECT_EQ(selected_time(), (Interval{5 * ms, 5450 * us}));
  EXPECT_TRUE(shows_selection());
  focus.go_to_instance(Direction::next);
  EXPECT_EQ(selected_time(), (Interval{6 * ms, 6400 * us}));

  const std::size_t track = focus.rank_view().tracks->track_of(EventType::span, 0);
  EXPECT_TRUE(focus.highlight_of(0)->at(track).contains(6100 * us));
  EXPECT_FALSE(focus.highlight_of(0)->at(track).contains(6500 * us));
  focus.release();
  focus.release();
  EXPECT_EQ(focus.highlight_of(0), nullptr);
}

TEST_F(Focused, AFindingLeadsFirstToTheStepThatItNames) {
  analyzer::Finding naming = finding("input-bound");
  naming.evidence = {{"slowest_step", std::int64_t{3}}};
  focus.go_to(naming);
  EXPECT_EQ(selected_time(), (Interval{3 * ms, 3400 * us}));
}

TEST(ShortName, KeepsWhatTellsABarFromItsNeighbours) {
  EXPECT_EQ(short_name("aten::mm"), "mm");
  EXPECT_EQ(short_name("autograd::engine::evaluate_function: torch::AddBackward0"), "AddBackward0");
  EXPECT_EQ(short_name("gemm<at::Half>(std::byte*)"), "gemm<at::Half>(std::byte*)");
  EXPECT_EQ(short_name("odd: "), "odd: ");
}

TEST_F(Focused, ARecompileLeadsToItsMark) {
  focus.go_to(finding("recompile"));
  EXPECT_EQ(document->label_of(focus.selected.value()), "recompile rotate##%s");
  EXPECT_TRUE(shows_selection());
}

TEST_F(Focused, TheCriticalPathLeavesOutAKernelThatNothingWaitsFor) {
  focus.shows_critical_path = true;
  const Tracks& tracks = *focus.rank_view().tracks;
  const Highlight& path = *focus.highlight_of(0);
  EXPECT_TRUE(path.at(tracks.track_of(EventType::span, 0)).contains(6700 * us));
  EXPECT_FALSE(path.at(tracks.track_of(EventType::gpu, 0)).contains(6700 * us));
}

TEST_F(Focused, NeighboursStayInTheirLane) {
  focus.go_to_first_match_of("MM");
  const Interval before = selected_time();
  focus.select_neighbour(Direction::next);
  EXPECT_EQ(selected_time().start_ns, before.start_ns + ms);
  for (int press = 0; press < 20; ++press) focus.select_neighbour(Direction::previous);
  EXPECT_EQ(selected_time().start_ns, 500 * us);
  EXPECT_TRUE(shows_selection());
}

class FocusedOnRanks : public Focused {
 protected:
  FocusedOnRanks() : Focused{3} {}
};

TEST_F(FocusedOnRanks, ASearchVisitsEveryMatchInOrderOfTimeAndGoesRound) {
  focus.search = {*document, "mm"};  // The operator, and the kernel "Gemm".
  ASSERT_EQ(focus.search.count(), 3 * 2 * sketched_steps);
  std::vector<EventRef> visited;
  for (std::size_t place = 0; place < focus.search.count(); ++place) {
    focus.go_to_match(Direction::next);
    ASSERT_EQ(focus.search.place_of(*focus.selected), place);
    ASSERT_TRUE(shows_selection());
    visited.push_back(*focus.selected);
  }
  EXPECT_TRUE(std::ranges::is_sorted(
      visited, {}, [this](const EventRef& event) { return document->time_of(event).start_ns; }));
  focus.go_to_match(Direction::next);
  EXPECT_EQ(focus.selected, visited.front());
  focus.go_to_match(Direction::previous);
  EXPECT_EQ(focus.selected, visited.back());
}

TEST_F(FocusedOnRanks, GoingToAnEventOpensItsTrackAndScrollsThere) {
  const EventRef op{2, EventType::span, 2};
  const TrackRef track{2, document->ranks[2].tracks->track_of(op.type, op.index)};
  const auto row_of_track = [&] {
    return std::ranges::find(focus.layout.scrolling(), track, &TrackLayout::Row::track);
  };
  focus.layout.toggle_collapsed({2, 0});
  ASSERT_EQ(row_of_track(), focus.layout.scrolling().end());

  focus.go_to(op);
  constexpr float room = 5;
  focus.layout.scroll_by(0, room);
  ASSERT_EQ(row_of_track()->height, 3);
  EXPECT_THAT(row_of_track()->top + 1 - focus.layout.scroll(),
              testing::AllOf(testing::Ge(0), testing::Le(room - 1)));

  focus.layout.toggle_pinned(track);
  EXPECT_EQ(row_of_track(), focus.layout.scrolling().end());
  EXPECT_EQ(focus.layout.pinned().at(0).track, track);
}

}  // namespace
}  // namespace stepscope::viewer
