// What the operators on images share.
#pragma once

#include <stepscope/ops/view.hpp>

#include <string>

#include "engine/core/operator.h"

namespace stepscope {

std::string to_string(Size2d size);

namespace engine {

// Rejects an image that is not [batch, channels, height, width], or has no channels or pixels.
void check_images(const Layout& images);
void check_window(const Window& window);

// [batch, channels, positions of the window down, positions across]. Rejects a window too large.
Shape slide(const Window& window, const Shape& images, std::int64_t channels);

// Runs an operator on a batch, or on one image as a batch of one.
template <class Compute>
Tensor as_batch(const Tensor& images, Compute compute) {
  return images.ndim() == 3 ? squeeze(compute(unsqueeze(images, 0)), 0) : compute(images);
}

}  // namespace engine
}  // namespace stepscope
