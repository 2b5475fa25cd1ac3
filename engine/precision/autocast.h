// Autocast's policy. An operator passes its tensors through one of these, or is not affected.
#pragma once

#include <stepscope/ops/elementwise.hpp>
#include <stepscope/precision.hpp>

namespace stepscope::engine {

inline Tensor autocast_to(DType dtype, const Tensor& tensor) {
  const bool applies = is_autocast_enabled() && tensor.defined() && is_floating(tensor.dtype());
  return applies ? to(tensor, dtype) : tensor;
}

// For products, which are faster in 16 bits and still add up in f32.
inline Tensor autocast_low(const Tensor& tensor) {
  return autocast_to(get_autocast_dtype(), tensor);
}

// For results that overflow 16 bits, or that need more digits.
inline Tensor autocast_f32(const Tensor& tensor) { return autocast_to(DType::f32, tensor); }

}  // namespace stepscope::engine
