#include <stepscope/nn/attention.hpp>
#include <stepscope/ops/view.hpp>

#include "engine/core/errors.h"
#include "engine/nn/checks.h"

namespace stepscope::nn {

PackedAttention::PackedAttention(std::int64_t heads, const AttentionOptions& options)
    : heads_{heads}, options_{options} {
  expect_positive_sizes("PackedAttention", {heads});
}

Tensor PackedAttention::forward(const Tensor& packed) const {
  if (packed.ndim() != 3 || packed.size(2) % (3 * heads_) != 0) {
    engine::fail("PackedAttention", "{} is not [batch, length, 3 * {} heads * head width]",
                 packed.shape(), heads_);
  }
  const Tensor by_head = unflatten(packed, 2, {3, heads_, packed.size(2) / (3 * heads_)});
  // Each of the three is [batch, heads, length, head width].
  const std::vector<Tensor> parts = unbind(permute(by_head, {2, 0, 3, 1, 4}));
  const Tensor mixed = scaled_dot_product_attention(parts[0], parts[1], parts[2], options_);
  return flatten(transpose(mixed, 1, 2), 2);
}

}  // namespace stepscope::nn
