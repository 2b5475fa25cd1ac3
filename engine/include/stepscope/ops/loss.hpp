#pragma once

#include <stepscope/tensor.hpp>

#include <cstdint>

namespace stepscope {

enum class Reduction : std::uint8_t { none, mean, sum };

// These compare two tensors of one shape; they do not broadcast.
Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::mean);
Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::mean);
Tensor binary_cross_entropy(const Tensor& probabilities, const Tensor& target,
                            Reduction reduction = Reduction::mean);
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        Reduction reduction = Reduction::mean);
Tensor kl_div(const Tensor& log_probabilities, const Tensor& target,
              Reduction reduction = Reduction::mean);

// The divergence of N(mean, exp(log_variance)) from N(0, 1). The two broadcast.
Tensor gaussian_kl_div(const Tensor& mean, const Tensor& log_variance,
                       Reduction reduction = Reduction::mean);

struct ClassLossOptions {
  Reduction reduction = Reduction::mean;
  std::int64_t ignore_index = -100;  // Targets with this value count for nothing.
};

// The input is [classes] or [batch, classes, ...]; the i64 target lacks the classes dimension.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& target,
                const ClassLossOptions& options = {});
Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                     const ClassLossOptions& options = {});

}  // namespace stepscope
