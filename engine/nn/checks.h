#pragma once

#include <stepscope/shape.hpp>

#include <algorithm>

#include "engine/core/errors.h"

namespace stepscope::nn {

inline void expect_positive_sizes(const char* layer, const Shape& sizes) {
  if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < 1; })) {
    engine::fail(layer, "sizes must be positive, but are {}", sizes);
  }
}

}  // namespace stepscope::nn
