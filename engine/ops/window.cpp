#include "engine/ops/window.h"

#include <algorithm>

namespace stepscope {

std::string to_string(Size2d size) { return to_string(Shape{size.height, size.width}); }

namespace engine {
namespace {

// Far beyond any use, and small enough that no arithmetic on a window overflows.
constexpr std::int64_t max_window_size = std::int64_t{1} << 20;

void check_size(std::string_view what, Size2d size, std::int64_t least) {
  if (std::min(size.height, size.width) < least ||
      std::max(size.height, size.width) > max_window_size) {
    reject("the {} {} must be from {} to {}", what, size, least, max_window_size);
  }
}

}  // namespace

void check_images(const Layout& images) {
  if (images.rank() != 4 || sizes_between(images.shape, 1, 4).numel() == 0) {
    reject("needs images [batch, channels, height, width], not shape {}", images.shape);
  }
}

void check_window(const Window& window) {
  check_size("kernel", window.kernel, 1);
  check_size("stride", window.stride, 1);
  check_size("padding", window.padding, 0);
  check_size("dilation", window.dilation, 1);
}

Shape slide(const Window& window, const Shape& images, std::int64_t channels) {
  const auto positions = [&](std::int64_t size, std::int64_t Size2d::* axis) {
    const std::int64_t reach = window.dilation.*axis * (window.kernel.*axis - 1) + 1;
    const std::int64_t slack = size + 2 * window.padding.*axis - reach;
    if (slack < 0) {
      reject("the kernel {} with dilation {} is larger than shape {} with padding {}",
             window.kernel, window.dilation, images, window.padding);
    }
    return slack / window.stride.*axis + 1;
  };
  return {images[0], channels, positions(images[2], &Size2d::height),
          positions(images[3], &Size2d::width)};
}

}  // namespace engine
}  // namespace stepscope
