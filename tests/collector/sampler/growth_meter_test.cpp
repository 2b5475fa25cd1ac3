#include "collector/sampler/growth_meter.h"

#include <gtest/gtest.h>

namespace stepscope::sampler {
namespace {

constexpr std::int64_t ms = 1'000'000;
constexpr std::int64_t mebibyte = 1 << 20;

// The size grows by 1000 bytes in a hundredth of the sample's time, and is `later_bytes` after
// that.
std::int64_t growth_if(std::int64_t later_ns, std::int64_t later_bytes) {
  GrowthMeter meter;
  meter.see(0, 6000);
  const std::int64_t number = meter.follow({5000, 6000, ms / 10.0}, 20 * ms);
  meter.hold(number, {.row = {.weight_ns = 10 * ms}, .stack = std::make_shared<std::string>("f")});
  std::vector<Sample> samples;
  meter.release(20 * ms, samples);
  EXPECT_TRUE(samples.empty());
  meter.see(later_ns, later_bytes);
  meter.release(40 * ms, samples);
  return samples.at(0).row.growth_bytes;
}

TEST(GrowthMeter, ScalesLastingGrowthToTheWholeSample) {
  EXPECT_EQ(growth_if(15 * ms, 7000), 100'000);
  EXPECT_EQ(growth_if(30 * ms, 1000), 100'000);
}

TEST(GrowthMeter, CountsLittleOrNothingOfWhatIsGivenBack) {
  EXPECT_EQ(growth_if(15 * ms, 4000), 0);
  EXPECT_EQ(growth_if(15 * ms, 5100), 1000);
}

TEST(GrowthMeter, MeasuresOnlyWhileTheLeastSizeRises) {
  GrowthMeter meter;
  std::int64_t now_ns = 0;
  const auto run = [&](std::int64_t leak_bytes) {
    for (int step = 0; step < 500; ++step)
      meter.see(now_ns += 10 * ms, (100 + step % 3 * 50) * mebibyte + step * leak_bytes);
    return meter.is_growing(now_ns);
  };
  EXPECT_FALSE(run(0));
  EXPECT_TRUE(run(4096));
}

}  // namespace
}  // namespace stepscope::sampler
