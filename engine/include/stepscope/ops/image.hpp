// Operators on images [batch, channels, height, width]; the batch dimension may be left out.
// A result may be channels-last in memory: use reshape or flatten on it, not view.
#pragma once

#include <stepscope/tensor.hpp>

#include <cstdint>
#include <optional>

namespace stepscope {

// One number for both directions, or {height, width}.
struct Size2d {
  constexpr Size2d(std::int64_t both) : height{both}, width{both} {}
  constexpr Size2d(std::int64_t rows, std::int64_t columns) : height{rows}, width{columns} {}
  constexpr bool operator==(const Size2d&) const = default;

  std::int64_t height;
  std::int64_t width;
};

struct Conv2dOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
};

struct ConvTranspose2dOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d output_padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
};

struct Pool2dOptions {
  std::optional<Size2d> stride{};  // The kernel's size if unset.
  Size2d padding = 0;
};

// weight is [out channels, in channels / groups, height, width].
Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
              const Conv2dOptions& options = {});
// weight is [in channels, out channels / groups, height, width].
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                        const ConvTranspose2dOptions& options = {});

Tensor max_pool2d(const Tensor& input, Size2d kernel, const Pool2dOptions& options = {});
// Padding counts as zeros.
Tensor avg_pool2d(const Tensor& input, Size2d kernel, const Pool2dOptions& options = {});

// Turns images counter-clockwise about their centre, sampling bilinearly, with zeros outside.
Tensor rotate(const Tensor& images, double degrees);
// One angle, or one for each image. The angles get no gradient.
Tensor rotate(const Tensor& images, const Tensor& degrees);

}  // namespace stepscope
