// A mask belongs to its parameter's tensor, so that autograd and optimizers see it, whichever
// module owns the parameter and however it is used.
#pragma once

#include "engine/core/tensor_impl.h"

namespace stepscope::engine {

// Undefined unless the parameter is pruned.
inline const Tensor& pruning_mask_of(const Tensor& parameter) {
  return parameter.impl().pruning_mask;
}

// Keeps a boolean copy of `mask` and applies it. An undefined one ends the pruning.
void set_pruning_mask(const Tensor& parameter, const Tensor& mask);

// Does nothing to a parameter that is not pruned.
void zero_pruned(const Tensor& parameter);

}  // namespace stepscope::engine
