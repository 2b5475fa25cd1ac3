// Layers that only pool or reshape.
#pragma once

#include <stepscope/nn/module.hpp>
#include <stepscope/ops/image.hpp>
#include <stepscope/ops/view.hpp>

namespace stepscope::nn {

class MaxPool2d : public Module<MaxPool2d> {
 public:
  explicit MaxPool2d(Size2d kernel, const Pool2dOptions& options = {})
      : kernel_{kernel}, options_{options} {}
  Tensor forward(const Tensor& input) const { return max_pool2d(input, kernel_, options_); }

 private:
  Size2d kernel_;
  Pool2dOptions options_;
};

class AvgPool2d : public Module<AvgPool2d> {
 public:
  explicit AvgPool2d(Size2d kernel, const Pool2dOptions& options = {})
      : kernel_{kernel}, options_{options} {}
  Tensor forward(const Tensor& input) const { return avg_pool2d(input, kernel_, options_); }

 private:
  Size2d kernel_;
  Pool2dOptions options_;
};

// By default it keeps the batch dimension.
class Flatten : public Module<Flatten> {
 public:
  explicit Flatten(int start_dim = 1, int end_dim = -1)
      : start_dim_{start_dim}, end_dim_{end_dim} {}
  Tensor forward(const Tensor& input) const { return flatten(input, start_dim_, end_dim_); }

 private:
  int start_dim_;
  int end_dim_;
};

class Unflatten : public Module<Unflatten> {
 public:
  Unflatten(int dim, const Shape& sizes) : dim_{dim}, sizes_{sizes} {}
  Tensor forward(const Tensor& input) const { return unflatten(input, dim_, sizes_); }

 private:
  int dim_;
  Shape sizes_;
};

}  // namespace stepscope::nn
