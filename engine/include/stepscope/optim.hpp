// Optimizers and gradient clipping. The arithmetic and the defaults are PyTorch's.
//
// An optimizer is fused by default: one operator updates all parameters. With `.fused = false` it
// loops over them with element-wise operators, which gives the same results more slowly.
#pragma once

#include <stepscope/optim/optimizer.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace stepscope::optim {

struct SGDOptions {
  double learning_rate = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool fused = true;
};

class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {});

 protected:
  void update(const Group& group) override;

 private:
  SGDOptions options_;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::optional<double> weight_decay{};  // Unless it is set, 0 for Adam and 0.01 for AdamW.
  bool fused = true;
};

class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam{parameters, options, Decay::through_gradient} {}

 protected:
  enum class Decay : std::uint8_t { through_gradient, decoupled };

  Adam(const std::vector<Tensor>& parameters, const AdamOptions& options, Decay decay);
  void update(const Group& group) override;

 private:
  AdamOptions options_;
  Decay decay_;
};

// Adam whose weight decay shrinks the parameters directly.
class AdamW : public Adam {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamOptions& options = {})
      : Adam{parameters, options, Decay::decoupled} {}
};

// Scales the gradients so that their norm, all together, is at most `max_norm`. Returns the norm
// that they had.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm);
// Clamps each element of the gradients to [-limit, limit].
void clip_grad_value_(const std::vector<Tensor>& parameters, double limit);

}  // namespace stepscope::optim
