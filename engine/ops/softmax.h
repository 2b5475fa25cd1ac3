#pragma once

#include "engine/core/operator.h"

namespace stepscope::engine {

// The gradient of a softmax's input, from that of its output.
Tensor softmax_grad(const Softmax& form, const Tensor& gradient, const Tensor& output);

}  // namespace stepscope::engine
