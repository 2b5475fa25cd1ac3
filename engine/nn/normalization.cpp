#include <stepscope/nn/normalization.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/normalization.hpp>

#include "engine/nn/checks.h"

namespace stepscope::nn {

LayerNorm::LayerNorm(const Shape& normalized_shape, LayerNormOptions options)
    : normalized_shape_{normalized_shape}, epsilon_{options.epsilon} {
  expect_positive_sizes("LayerNorm", normalized_shape);
  if (options.affine) {
    weight = Parameter::ones(normalized_shape);
    bias = Parameter::zeros(normalized_shape);
  }
}

Tensor LayerNorm::forward(const Tensor& input) const {
  return layer_norm(input, normalized_shape_, weight, bias, epsilon_);
}

BatchNorm::BatchNorm(std::int64_t channels, const BatchNormOptions& options) : options_{options} {
  expect_positive_sizes("BatchNorm", {channels});
  if (options.affine) {
    weight = Parameter::ones({channels});
    bias = Parameter::zeros({channels});
  }
  running_mean = Buffer{{channels}, 0.0};
  running_var = Buffer{{channels}, 1.0};
  num_batches_tracked = Buffer{Shape{}, 0};
}

Members BatchNorm::members() const {
  return {{"weight", weight},
          {"bias", bias},
          {"running_mean", running_mean},
          {"running_var", running_var},
          {"num_batches_tracked", num_batches_tracked}};
}

Tensor BatchNorm::forward(const Tensor& input) const {
  Tensor output = batch_norm(
      input, running_mean, running_var, weight, bias,
      {.training = is_training(), .momentum = options_.momentum, .epsilon = options_.epsilon});
  if (is_training()) num_batches_tracked += 1;
  return output;
}

}  // namespace stepscope::nn
