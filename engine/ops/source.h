// Operators that make a tensor from nothing.
#pragma once

#include <stepscope/creation.hpp>

#include "engine/core/operator.h"

namespace stepscope::engine {

// A new tensor that holds the sequence. `dtype` is used unless the options name one.
Tensor generate(const OperatorName& name, const Shape& shape, const Sequence& sequence, DType dtype,
                const TensorOptions& options);

// The options, with what they leave unset taken from `model`.
inline TensorOptions options_like(const Tensor& model, const TensorOptions& options = {}) {
  return {.dtype = options.dtype.value_or(model.dtype()),
          .device = options.device.value_or(model.device()),
          .requires_grad = options.requires_grad};
}

}  // namespace stepscope::engine
