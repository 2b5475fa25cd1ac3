#include "engine/core/operator.h"

namespace stepscope::engine {

Tensor Operator::derivative(const Derivation& /*derivation*/, std::size_t input) const {
  reject<std::logic_error>("there is no derivative for input {}", input);
}

Tensors Operator::derivatives(const Derivation& derivation) const {
  Tensors gradients(derivation.input_layouts.size());
  for (std::size_t input = 0; input < gradients.size(); ++input) {
    if (derivation.needs[input]) gradients[input] = derivative(derivation, input);
  }
  return gradients;
}

void expect_one_floating_dtype(LayoutSpan inputs) {
  const Layout& first = inputs.front();
  if (!is_floating(first.dtype)) {
    reject("needs a floating-point tensor, not {}{}", first.dtype, first.shape);
  }
  for (const Layout& other : inputs) {
    if (other.dtype != first.dtype) {
      reject("the dtypes of {}{} and {}{} differ", first.dtype, first.shape, other.dtype,
             other.shape);
    }
  }
}

}  // namespace stepscope::engine
