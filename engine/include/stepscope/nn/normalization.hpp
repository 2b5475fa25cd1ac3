#pragma once

#include <stepscope/nn/module.hpp>

#include <cstdint>

namespace stepscope::nn {

struct LayerNormOptions {
  double epsilon = 1e-5;
  bool affine = true;  // Whether it learns a scale and a shift.
};

// Normalises over the last dimensions.
class LayerNorm : public Module<LayerNorm> {
 public:
  explicit LayerNorm(const Shape& normalized_shape, LayerNormOptions options = {});
  explicit LayerNorm(std::int64_t width, LayerNormOptions options = {})
      : LayerNorm{Shape{width}, options} {}
  Members members() const override { return {{"weight", weight}, {"bias", bias}}; }
  Tensor forward(const Tensor& input) const;

  Parameter weight;
  Parameter bias;

 private:
  Shape normalized_shape_;
  double epsilon_;
};

struct BatchNormOptions {
  double epsilon = 1e-5;
  double momentum = 0.1;
  bool affine = true;
};

// Normalises each channel of [batch, channels, ...]: by the batch's statistics in training, and by
// the running ones after eval().
class BatchNorm : public Module<BatchNorm> {
 public:
  explicit BatchNorm(std::int64_t channels, const BatchNormOptions& options = {});
  Members members() const override;
  Tensor forward(const Tensor& input) const;

  Parameter weight;
  Parameter bias;
  Buffer running_mean;
  Buffer running_var;
  Buffer num_batches_tracked;

 private:
  BatchNormOptions options_;
};

using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;

}  // namespace stepscope::nn
