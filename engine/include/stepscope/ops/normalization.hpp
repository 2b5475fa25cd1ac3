#pragma once

#include <stepscope/tensor.hpp>

namespace stepscope {

Tensor softmax(const Tensor& input, int dim = -1);
Tensor log_softmax(const Tensor& input, int dim = -1);

// Normalises over the last dimensions, which must be `normalized_shape`.
Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight = {},
                  const Tensor& bias = {}, double epsilon = 1e-5);

struct BatchNormOptions {
  bool training = false;
  double momentum = 0.1;
  double epsilon = 1e-5;
};

// Normalises each channel of [batch, channels, ...]. In training it uses the batch's statistics and
// moves the running ones, if they are given, towards them.
Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight = {}, const Tensor& bias = {},
                  const BatchNormOptions& options = {});

}  // namespace stepscope
