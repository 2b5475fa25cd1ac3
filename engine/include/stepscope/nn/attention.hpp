#pragma once

#include <stepscope/nn/module.hpp>
#include <stepscope/ops/matmul.hpp>

#include <cstdint>

namespace stepscope::nn {

// Multi-head self-attention between two projections of your own. It takes queries, keys and values
// side by side, [batch, length, 3 * width], and returns [batch, length, width].
class PackedAttention : public Module<PackedAttention> {
 public:
  explicit PackedAttention(std::int64_t heads, const AttentionOptions& options = {});
  Tensor forward(const Tensor& packed) const;

 private:
  std::int64_t heads_;
  AttentionOptions options_;
};

}  // namespace stepscope::nn
