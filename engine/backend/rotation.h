// Which pixels a rotated image blends, written once for all back ends.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/backend/host_device.h"

namespace stepscope::engine {

struct Rotation {
  STEPSCOPE_HOST_DEVICE static Rotation by(double degrees, std::int64_t height,
                                           std::int64_t width) {
    const double radians = std::fmod(degrees, 360.0) * std::numbers::pi / 180;
    return {height, width, std::sin(radians), std::cos(radians)};
  }

  // Calls visit(source pixel, weight) for the up to four sources of a pixel.
  template <class Visit>
  STEPSCOPE_HOST_DEVICE void for_each_source(std::int64_t row, std::int64_t column,
                                             Visit visit) const {
    const double centre_y = static_cast<double>(height - 1) / 2;
    const double centre_x = static_cast<double>(width - 1) / 2;
    const double x = centre_x + (column - centre_x) * cosine - (row - centre_y) * sine;
    const double y = centre_y + (column - centre_x) * sine + (row - centre_y) * cosine;
    const bool is_near = x > -1 && x < width && y > -1 && y < height;  // False for NaN too.
    if (!is_near) return;
    const std::int64_t left = static_cast<std::int64_t>(x + 1) - 1;
    const std::int64_t top = static_cast<std::int64_t>(y + 1) - 1;
    const auto sample = [&](std::int64_t from_row, std::int64_t from_column, double weight) {
      if (from_row < 0 || from_row >= height || from_column < 0 || from_column >= width) return;
      visit(from_row * width + from_column, static_cast<float>(weight));
    };
    const double across = x - left;
    const double down = y - top;
    sample(top, left, (1 - down) * (1 - across));
    sample(top, left + 1, (1 - down) * across);
    sample(top + 1, left, down * (1 - across));
    sample(top + 1, left + 1, down * across);
  }

  std::int64_t height;
  std::int64_t width;
  double sine;
  double cosine;
};

}  // namespace stepscope::engine
