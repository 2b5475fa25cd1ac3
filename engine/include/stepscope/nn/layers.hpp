// Layers with weights. Their names, shapes and initial distributions are PyTorch's.
#pragma once

#include <stepscope/nn/module.hpp>
#include <stepscope/ops/image.hpp>

#include <cstdint>

namespace stepscope::nn {

struct LinearOptions {
  bool bias = true;
};

class Linear : public Module<Linear> {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, LinearOptions options = {});
  Members members() const override { return {{"weight", weight}, {"bias", bias}}; }
  Tensor forward(const Tensor& input) const;

  Parameter weight;
  Parameter bias;
};

struct Conv2dOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

class Conv2d : public Module<Conv2d> {
 public:
  Conv2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
         const Conv2dOptions& options = {});
  Members members() const override { return {{"weight", weight}, {"bias", bias}}; }
  Tensor forward(const Tensor& input) const;

  Parameter weight;
  Parameter bias;

 private:
  stepscope::Conv2dOptions options_;
};

struct ConvTranspose2dOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d output_padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

class ConvTranspose2d : public Module<ConvTranspose2d> {
 public:
  ConvTranspose2d(std::int64_t in_channels, std::int64_t out_channels, Size2d kernel,
                  const ConvTranspose2dOptions& options = {});
  Members members() const override { return {{"weight", weight}, {"bias", bias}}; }
  Tensor forward(const Tensor& input) const;

  Parameter weight;
  Parameter bias;

 private:
  stepscope::ConvTranspose2dOptions options_;
};

class Embedding : public Module<Embedding> {
 public:
  Embedding(std::int64_t count, std::int64_t width);
  Members members() const override { return {{"weight", weight}}; }
  Tensor forward(const Tensor& indices) const;

  Parameter weight;
};

}  // namespace stepscope::nn
