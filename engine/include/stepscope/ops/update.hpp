// What optimizers are made of. Each is one operator over a list of tensors, and builds no graph.
// The lists run in parallel: tensors at one position have the same shape.
#pragma once

#include <stepscope/tensor.hpp>

#include <cstdint>
#include <span>

namespace stepscope {

struct SgdUpdate {
  double learning_rate = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool first_step = false;  // The velocities are set to the gradients, whatever they held.
};

// `velocities` is not used, and may be empty, if the momentum is 0.
void sgd_update_(std::span<const Tensor> parameters, std::span<const Tensor> gradients,
                 std::span<const Tensor> velocities, const SgdUpdate& update);

struct AdamUpdate {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  bool decoupled_weight_decay = false;  // AdamW.
  std::int64_t step = 1;                // Counts from 1.
};

// `averages` and `square_averages` start as zeros.
void adam_update_(std::span<const Tensor> parameters, std::span<const Tensor> gradients,
                  std::span<const Tensor> averages, std::span<const Tensor> square_averages,
                  const AdamUpdate& update);

// The Euclidean norm of all the tensors' elements together, as a 0-d f32 tensor.
Tensor total_norm(std::span<const Tensor> tensors);
// Multiplies every tensor by a 0-d one.
void scale_(std::span<const Tensor> tensors, const Tensor& factor);

}  // namespace stepscope
