#include "viewer/model/timeline/series.h"

#include <gtest/gtest.h>

#include <random>

#include "viewer/model/timeline/memory_curve.h"

namespace stepscope::viewer {
namespace {

class RandomLevels : public testing::TestWithParam<int> {
 protected:
  RandomLevels() : levels(1 + below(std::int64_t{2} << below(12))) {
    analyzer::MemorySample level;
    for (analyzer::MemorySample& each : levels) {
      level.time_ns += below(4);
      level.events += 1 + below(2);
      for (std::int64_t changes = below(3); changes > 0; --changes) {
        std::int64_t& bytes = level.bytes[below(std::ssize(level.bytes))];
        level.total_bytes -= bytes;
        bytes = below(500) == 0 ? std::int64_t{1} << 40 : below(20);
        level.total_bytes += bytes;
      }
      curve.append(each = level);
    }
  }

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random() % bound); }

  std::optional<Series::Extremes> extremes_one_by_one(const Interval& time) const {
    std::optional<Series::Extremes> found;
    for (std::uint32_t at = 0; at < levels.size() && levels[at].time_ns < time.end_ns; ++at) {
      const bool is_over = at + 1 < levels.size() && levels[at + 1].time_ns <= time.start_ns;
      if (is_over && levels[at].time_ns < time.start_ns) continue;
      if (!found) found = {at, at};
      if (levels[at].total_bytes < levels[found->lowest].total_bytes) found->lowest = at;
      if (levels[at].total_bytes > levels[found->highest].total_bytes) found->highest = at;
    }
    return found;
  }

  std::mt19937_64 random{static_cast<std::uint64_t>(GetParam())};
  std::vector<analyzer::MemorySample> levels;
  MemoryCurve curve;
};

TEST_P(RandomLevels, HaveTheExtremesThatAScanFinds) {
  for (int round = 0; round < 200; ++round) {
    const std::int64_t start_ns = below(levels.back().time_ns + 20) - 10;
    const Interval time{start_ns, start_ns + 1 + below(std::int64_t{1} << below(14))};
    ASSERT_EQ(curve.total().extremes_in(time), extremes_one_by_one(time));
  }
}

TEST_P(RandomLevels, HaveTheSameExtremesInARowOfPixels) {
  std::vector<Interval> pixels{{-9, -5}};
  std::vector expected{extremes_one_by_one(pixels.back())};
  while (pixels.size() < 200) {
    const std::int64_t start_ns = pixels.back().end_ns - below(2);
    pixels.push_back({start_ns, start_ns + 1 + below(100)});
    expected.push_back(extremes_one_by_one(pixels.back()));
  }
  EXPECT_EQ(curve.total().extremes_in(pixels), expected);
}

TEST_P(RandomLevels, ShowTheirPeakWithItsCategoriesAtEveryZoom) {
  const auto peak = std::ranges::max_element(levels, {}, &analyzer::MemorySample::total_bytes);
  for (std::int64_t bucket_ns = 1; bucket_ns < 100'000; bucket_ns *= 3) {
    const std::int64_t start_ns = peak->time_ns - below(bucket_ns);
    const auto extremes = curve.total().extremes_in({start_ns, start_ns + bucket_ns});
    ASSERT_EQ(curve.bytes_of(extremes.value().highest), peak->bytes);
  }
}

TEST_P(RandomLevels, ComeBackAsTheyWent) {
  for (std::size_t at = 0; at < levels.size(); ++at) {
    const analyzer::MemorySample level = curve.level(at);
    ASSERT_EQ(
        std::tie(level.time_ns, level.events, level.bytes, level.total_bytes),
        std::tie(levels[at].time_ns, levels[at].events, levels[at].bytes, levels[at].total_bytes));
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomLevels, testing::Range(0, 30));

}  // namespace
}  // namespace stepscope::viewer
