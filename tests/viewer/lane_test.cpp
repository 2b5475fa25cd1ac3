#include "viewer/model/timeline/lane.h"

#include <gtest/gtest.h>

#include <random>

#include "trace/model/events.h"
#include "viewer/model/timeline/highlight.h"

namespace stepscope::viewer {
namespace {
using Spans = std::vector<trace::Span>;

class RandomSpans : public testing::TestWithParam<int> {
 protected:
  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random() % bound); }
  // Often 0 or tiny, and now and then long.
  std::int64_t length() { return below(std::int64_t{1} << below(12)); }

  Spans in_a_row() {
    Spans spans(below(600));
    std::int64_t now_ns = 0;
    for (trace::Span& span : spans) {
      span = {.start_ns = now_ns + length(), .duration_ns = length()};
      now_ns = span.end_ns();
    }
    return spans;
  }

  Interval view() {
    const std::int64_t start_ns = below(200'000) - 1000;
    return {start_ns, start_ns + 1 + below(std::int64_t{2} << below(18))};
  }

  static Lane lane_of(const Spans& spans) {
    Lane lane;
    for (std::uint32_t at = 0; at < spans.size(); ++at) lane.append(at, spans[at].start_ns);
    return lane;
  }

  std::mt19937_64 random{static_cast<std::uint64_t>(GetParam())};
};

bool is_in(const Interval& time, const Interval& view) {
  return view.contains(time.start_ns) || time.overlap_ns(view) > 0;
}

void expect_true_bar(const Bar& bar, const Spans& spans, std::int64_t fold_ns) {
  const auto own = std::span{spans}.subspan(bar.event + 1 - bar.count, bar.count);
  EXPECT_EQ(bar.time, (Interval{own.front().start_ns, own.back().end_ns()}));
  if (bar.count == 1) return;
  EXPECT_LT(std::ranges::max(own, {}, &trace::Span::duration_ns).duration_ns, fold_ns);
  EXPECT_LT(bar.time.duration_ns(), 2 * fold_ns);
}

TEST_P(RandomSpans, InViewAreEachInOneOfFewBarsAndOnlyShortOnesShare) {
  const Spans spans = in_a_row();
  const Lane lane = lane_of(spans);
  for (int round = 0; round < 50; ++round) {
    const Interval shown = view();
    const std::int64_t fold_ns = 1 + length() * (1 + below(20));
    std::vector<Bar> bars;
    lane.fold(spans, shown, fold_ns, bars);
    EXPECT_LE(std::ssize(bars), 2 * (shown.duration_ns() / fold_ns + 3));

    std::vector<int> times_shown(spans.size());
    for (const Bar& bar : bars) {
      expect_true_bar(bar, spans, fold_ns);
      for (std::uint32_t back = 0; back < bar.count; ++back) ++times_shown[bar.event - back];
    }
    for (std::size_t at = 0; at < spans.size(); ++at) {
      ASSERT_LE(times_shown[at], 1);
      ASSERT_TRUE(times_shown[at] == 1 || !is_in(interval_of(spans[at]), shown));
    }
  }
}

TEST_P(RandomSpans, InARangeAreThoseThatTouchIt) {
  const Spans spans = in_a_row();
  const Lane lane = lane_of(spans);
  for (int round = 0; round < 50; ++round) {
    const Interval shown = view();
    std::vector<std::uint32_t> expected;
    for (std::uint32_t at = 0; at < spans.size(); ++at) {
      if (is_in(interval_of(spans[at]), shown)) expected.push_back(at);
    }
    const auto found = lane.events_in(spans, shown);
    ASSERT_EQ(std::vector(found.begin(), found.end()), expected);
  }
}

TEST_P(RandomSpans, ThatCrossAreEachInOneLaneAndNeverOverlapThere) {
  Spans spans(300);
  for (trace::Span& span : spans) span = {.start_ns = below(5000), .duration_ns = length()};
  std::ranges::sort(spans, {},
                    [](const auto& span) { return std::pair{span.start_ns, -span.duration_ns}; });
  LanePacker packer;
  for (std::uint32_t at = 0; at < spans.size(); ++at) packer.add(at, interval_of(spans[at]));

  std::vector<int> seen(spans.size());
  for (const Lane& lane : std::move(packer).finish()) {
    std::int64_t free_from_ns = 0;
    for (const std::uint32_t at : lane.events()) {
      ASSERT_GE(spans[at].start_ns, free_from_ns);
      ASSERT_EQ(lane.events()[lane.place_of(at).value()], at);
      free_from_ns = spans[at].end_ns();
      ++seen[at];
    }
  }
  EXPECT_EQ(seen, std::vector(spans.size(), 1));
}

TEST_P(RandomSpans, AreAllCoveredByFewCoarseRuns) {
  Coverage coverage;
  for (const trace::Span& span : in_a_row()) coverage.add(interval_of(span));
  const Interval shown = view();
  const std::int64_t fold_ns = 1 + length();
  const std::vector<Interval> runs = coarsen(coverage, shown, fold_ns);
  EXPECT_LE(std::ssize(runs), shown.duration_ns() / fold_ns + 2);
  EXPECT_EQ((coverage - Coverage{runs}).overlap_ns(shown), 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomSpans, testing::Range(0, 25));

TEST(LanePacker, PutsEachSpanDirectlyBelowItsParent) {
  LanePacker packer;
  std::uint32_t next = 0;
  for (const Interval time : {Interval{0, 100}, {0, 40}, {10, 20}, {40, 100}, {100, 110}})
    packer.add(next++, time);
  std::vector<std::vector<std::uint32_t>> lanes;
  for (const Lane& lane : std::move(packer).finish())
    lanes.emplace_back(lane.events().begin(), lane.events().end());
  EXPECT_EQ(lanes, (decltype(lanes){{0, 4}, {1, 3}, {2}}));
}

}  // namespace
}  // namespace stepscope::viewer
