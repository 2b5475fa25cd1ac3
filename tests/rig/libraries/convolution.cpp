#include "tests/rig/libraries/convolution.h"

#include <vector>

namespace stepscope::rig {
namespace {

// The places in a plane of x, of w and of y that one multiplication joins.
using Tap = std::array<std::int64_t, 3>;

std::vector<Tap> taps_along(const Convolution& convolution, int axis) {
  const auto size = [&](int tensor) { return convolution.tensors[tensor].sizes[2 + axis]; };
  std::vector<Tap> taps;
  for (std::int64_t w = 0; w < size(1); ++w) {
    for (std::int64_t y = 0; y < size(2); ++y) {
      const std::int64_t x = y * convolution.strides[axis] + w * convolution.dilations[axis] -
                             convolution.padding[axis];
      if (x < 0 || x >= size(0)) continue;
      taps.push_back({x, convolution.flips_filter ? size(1) - 1 - w : w, y});
    }
  }
  return taps;
}

std::vector<Tap> taps_of(const Convolution& convolution) {
  const std::vector<Tap> across = taps_along(convolution, 1);
  std::vector<Tap> taps;
  for (const Tap& row : taps_along(convolution, 0)) {
    for (Tap tap : across) {
      for (int i = 0; i < 3; ++i) tap[i] += row[i] * convolution.tensors[i].sizes[3];
      taps.push_back(tap);
    }
  }
  return taps;
}

}  // namespace

void Convolution::compute(Number precision) const {
  const int left = (pass + 1) % 3;
  const int right = (pass + 2) % 3;
  std::array<std::vector<float>, 3> values;
  values[left] = tensors[left].read(precision);
  values[right] = tensors[right].read(precision);
  values[pass].resize(tensors[pass].count());
  const auto plane = [&](int tensor, std::int64_t outer, std::int64_t inner) {
    const auto& sizes = tensors[tensor].sizes;
    return &values[tensor][(outer * sizes[1] + inner) * sizes[2] * sizes[3]];
  };

  const std::vector<Tap> taps = taps_of(*this);
  const std::int64_t filters = tensors[1].sizes[0];
  const std::int64_t group_channels = tensors[1].sizes[1];
  for (std::int64_t n = 0; n < tensors[0].sizes[0]; ++n) {
    for (std::int64_t k = 0; k < filters; ++k) {
      const std::int64_t first_channel = k / (filters / groups()) * group_channels;
      for (std::int64_t c = 0; c < group_channels; ++c) {
        const std::array planes{plane(0, n, first_channel + c), plane(1, k, c), plane(2, n, k)};
        for (const Tap& tap : taps) {
          planes[pass][tap[pass]] += planes[left][tap[left]] * planes[right][tap[right]];
        }
      }
    }
  }
  blend(alpha, values[pass], beta, tensors[pass]);
  tensors[pass].write(values[pass]);
}

}  // namespace stepscope::rig
