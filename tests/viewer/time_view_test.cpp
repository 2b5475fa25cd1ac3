#include "viewer/model/time_view.h"

#include <gmock/gmock.h>

namespace stepscope::viewer {
namespace {

double time_at(const TimeView& view, double anchor) {
  return view.start_ns() + anchor * view.width_ns();
}

TEST(TimeView, KeepsTheAnchorInPlaceAllThroughAZoom) {
  TimeView view{{0, 1'000'000}};
  const double anchor_ns = time_at(view, 0.3);
  const double width_ns = view.width_ns();
  view.zoom(0.3, 10);
  int frames = 0;
  for (; view.is_moving(); ++frames) {
    view.advance(0.016);
    ASSERT_NEAR(time_at(view, 0.3), anchor_ns, 1e-3);
    ASSERT_LT(frames, 60);
  }
  EXPECT_GT(frames, 1);
  EXPECT_DOUBLE_EQ(view.width_ns(), width_ns / 10);
}

TEST(TimeView, NeverLeavesTheTrace) {
  TimeView view{{0, 1000}};
  const Interval whole = view.destination();
  view.zoom(0.5, 1e-9);
  EXPECT_EQ(view.destination(), whole);
  view.zoom(0.5, 1e9);
  view.arrive();
  view.pan(1e6);
  EXPECT_GT(view.width_ns(), 1);
  EXPECT_EQ(view.destination().end_ns, whole.end_ns);
}

TEST(TimeView, ComesToRestInATraceOfYearsAndInOneOfNoTime) {
  for (const std::int64_t end_ns : {std::int64_t{0}, std::int64_t{1'700'000'000'000'000'000}}) {
    TimeView view{{0, end_ns}};
    view.show({end_ns - 5, end_ns});
    for (int frame = 0; frame < 300; ++frame) view.advance(0.016);
    EXPECT_FALSE(view.is_moving());
    EXPECT_GT(view.width_ns(), 0);
    EXPECT_LT(ticks_in(view.destination(), 10).times_ns.size(), 15);
  }
}

TEST(Ticks, AreRoundAndCountFromNearbyWhenZoomedIn) {
  EXPECT_THAT(ticks_in({-10, 1000}, 6).times_ns, testing::ElementsAre(-200, 0, 200, 400, 600, 800));
  EXPECT_EQ(ticks_in({-10, 1000}, 6).origin_ns, 0);
  EXPECT_EQ(ticks_in({12'345'678'900, 12'345'679'900}, 6).origin_ns, 12'345'670'000);
}

TEST(Instants, KeepEveryDigit) {
  EXPECT_EQ(format_instant(12'345'670'000), "12.34567 s");
  EXPECT_EQ(format_instant(-200'000), "-200 µs");
  EXPECT_EQ(format_instant(1'000'001), "1.000001 ms");
  EXPECT_EQ(format_instant(100), "100 ns");
}

}  // namespace
}  // namespace stepscope::viewer
