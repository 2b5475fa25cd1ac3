#pragma once

#include <stepscope/ops/elementwise.hpp>

namespace stepscope::engine::gpu {

// Copies between the host and a GPU, or two GPUs. `target` is dense, of the source's dtype and
// shape.
void transfer(const Tensor& source, const Tensor& target, TransferOptions options);

// A copy of a host tensor's values in pinned memory, with its role and no history. A GPU must be in
// use.
Tensor pinned_copy(const Tensor& source);

}  // namespace stepscope::engine::gpu
