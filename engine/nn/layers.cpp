#include <stepscope/nn/layers.hpp>
#include <stepscope/ops/indexing.hpp>
#include <stepscope/ops/matmul.hpp>

#include <cmath>

#include "engine/core/errors.h"
#include "engine/nn/checks.h"

namespace stepscope::nn {
namespace {

// Scaled to the number of inputs of each unit, so that outputs start out about as large as inputs.
Parameter initial_values(const Shape& shape, const Shape& weight_shape) {
  const std::int64_t fan_in = weight_shape.numel() / weight_shape[0];
  return Parameter::uniform(shape, 1 / std::sqrt(fan_in));
}

Parameter initial_weight(const Shape& shape) { return initial_values(shape, shape); }

void check_convolution(const char* layer, std::int64_t in_channels, std::int64_t out_channels,
                       Size2d kernel, std::int64_t groups) {
  expect_positive_sizes(layer, {in_channels, out_channels, kernel.height, kernel.width});
  if (groups < 1 || in_channels % groups != 0 || out_channels % groups != 0) {
    engine::fail(layer, "{} and {} channels do not divide into {} groups", in_channels,
                 out_channels, groups);
  }
}

}  // namespace

Linear::Linear(std::int64_t in_features, std::int64_t out_features, LinearOptions options) {
  expect_positive_sizes("Linear", {in_features, out_features});
  weight = initial_weight({out_features, in_features});
  if (options.bias) bias = initial_values({out_features}, weight.shape());
}

Tensor Linear::forward(const Tensor& input) const { return linear(input, weight, bias); }

Conv2d::Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
               const Conv2dOptions& options)
    : options_{.stride = options.stride,
               .padding = options.padding,
               .dilation = options.dilation,
               .groups = options.groups} {
  check_convolution("Conv2d", in_channels, out_channels, kernel, options.groups);
  weight =
      initial_weight({out_channels, in_channels / options.groups, kernel.height, kernel.width});
  if (options.bias) bias = initial_values({out_channels}, weight.shape());
}

Tensor Conv2d::forward(const Tensor& input) const { return conv2d(input, weight, bias, options_); }

ConvTranspose2d::ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
                                 const ConvTranspose2dOptions& options)
    : options_{.stride = options.stride,
               .padding = options.padding,
               .output_padding = options.output_padding,
               .dilation = options.dilation,
               .groups = options.groups} {
  check_convolution("ConvTranspose2d", in_channels, out_channels, kernel, options.groups);
  weight =
      initial_weight({in_channels, out_channels / options.groups, kernel.height, kernel.width});
  if (options.bias) bias = initial_values({out_channels}, weight.shape());
}

Tensor ConvTranspose2d::forward(const Tensor& input) const {
  return conv_transpose2d(input, weight, bias, options_);
}

Embedding::Embedding(std::int64_t count, std::int64_t width) {
  expect_positive_sizes("Embedding", {count, width});
  weight = Parameter::normal({count, width});
}

Tensor Embedding::forward(const Tensor& indices) const { return embedding(indices, weight); }

}  // namespace stepscope::nn
