// Products of floating-point matrices.
#pragma once

#include <stepscope/tensor.hpp>

#include <optional>

namespace stepscope {

// Leading dimensions are batches and broadcast. A vector counts as a row or a column.
Tensor matmul(const Tensor& left, const Tensor& right);
// input [..., in] times the transpose of weight [out, in], plus bias [out].
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

struct AttentionOptions {
  bool is_causal = false;         // Position i attends to positions up to i.
  std::optional<double> scale{};  // 1 / sqrt(width) if unset.
};

// query [..., L, width], key [..., S, width] and value [..., S, out] give [..., L, out].
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace stepscope
