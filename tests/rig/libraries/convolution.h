// A convolution in two dimensions, or one of its gradients, by the definition.
#pragma once

#include <array>
#include <cstdint>

#include "tests/rig/libraries/view.h"

namespace stepscope::rig {

struct Convolution {
  // Each finds one of x, w and y from the other two, and has that tensor's index.
  enum Pass : std::uint8_t { backward_data, backward_filter, forward };

  Pass pass = forward;
  std::array<View, 3> tensors;  // N C H W, then K C/groups R S, then N K P Q.
  std::array<std::int64_t, 2> strides{};
  std::array<std::int64_t, 2> padding{};
  std::array<std::int64_t, 2> dilations{};
  bool flips_filter = false;
  float alpha = 1;
  float beta = 0;

  std::int64_t groups() const { return tensors[0].sizes[1] / tensors[1].sizes[1]; }
  // The inputs are rounded to `precision` first.
  void compute(Number precision) const;
};

}  // namespace stepscope::rig
