// Figures of a sample that a few outliers do not move.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

namespace stepscope::analyzer {

// Of two in the middle, the lower. 0 if there are no values.
inline std::int64_t lower_median(std::vector<std::int64_t> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

struct Spread {
  explicit Spread(std::vector<std::int64_t> values) : median{lower_median(values)} {
    for (std::int64_t& value : values) value = std::abs(value - median);
    deviation = lower_median(std::move(values));
  }

  // Whether it is above so many times the median, and above what the sample's noise can reach.
  bool is_far_above(std::int64_t value, double ratio) const {
    constexpr std::int64_t reach = 8;  // Five standard deviations, were the noise normal.
    return static_cast<double>(value) > ratio * static_cast<double>(median) &&
           value > median + reach * deviation;
  }

  std::int64_t median;
  std::int64_t deviation = 0;  // The median distance from the median.
};

}  // namespace stepscope::analyzer
