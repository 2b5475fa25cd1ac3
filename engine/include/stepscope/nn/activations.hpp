// Activations and dropout as layers.
#pragma once

#include <stepscope/nn/module.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/ops/normalization.hpp>
#include <stepscope/random.hpp>

namespace stepscope::nn {

struct ReLU : Module<ReLU> {
  static Tensor forward(const Tensor& input) { return relu(input); }
};

struct GELU : Module<GELU> {
  static Tensor forward(const Tensor& input) { return gelu(input); }
};

struct SiLU : Module<SiLU> {
  static Tensor forward(const Tensor& input) { return silu(input); }
};

struct Sigmoid : Module<Sigmoid> {
  static Tensor forward(const Tensor& input) { return sigmoid(input); }
};

struct Tanh : Module<Tanh> {
  static Tensor forward(const Tensor& input) { return tanh(input); }
};

class LeakyReLU : public Module<LeakyReLU> {
 public:
  explicit LeakyReLU(double negative_slope = 0.01) : negative_slope_{negative_slope} {}
  Tensor forward(const Tensor& input) const { return leaky_relu(input, negative_slope_); }

 private:
  double negative_slope_;
};

class Softmax : public Module<Softmax> {
 public:
  explicit Softmax(int dim = -1) : dim_{dim} {}
  Tensor forward(const Tensor& input) const { return softmax(input, dim_); }

 private:
  int dim_;
};

// Does nothing after eval().
class Dropout : public Module<Dropout> {
 public:
  explicit Dropout(double probability = 0.5) : probability_{probability} {}
  Tensor forward(const Tensor& input) const { return dropout(input, probability_, is_training()); }

 private:
  double probability_;
};

}  // namespace stepscope::nn
