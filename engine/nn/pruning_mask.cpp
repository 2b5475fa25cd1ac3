#include "engine/nn/pruning_mask.h"

#include <stepscope/autograd.hpp>
#include <stepscope/ops/elementwise.hpp>

namespace stepscope::engine {

void set_pruning_mask(const Tensor& parameter, const Tensor& mask) {
  if (!mask.defined()) {
    parameter.impl().pruning_mask = {};
    return;
  }
  const NoGrad no_grad;
  const Tensor kept = to(mask, parameter.device()) != 0;
  kept.declare_role(MemoryRole::parameter);
  const Tensor pruned = logical_not(kept);
  masked_fill_(parameter, pruned, 0);
  if (parameter.grad().defined()) masked_fill_(parameter.grad(), pruned, 0);
  parameter.impl().pruning_mask = kept;
}

void zero_pruned(const Tensor& parameter) {
  const Tensor& kept = pruning_mask_of(parameter);
  if (kept.defined()) copy_(parameter, where(kept, parameter, 0));
}

}  // namespace stepscope::engine
