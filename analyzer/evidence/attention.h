// Finds attention that runs as separate operators.
//
// It is recognised by the order of its work, so a trace of kernels alone will do. The forward pass
// is a product, a run of element-wise work with a softmax in it, and a second product of about as
// many FLOPs. The backward pass has two products on each side of its run. Where the operators are
// known, the products must be of batches of matrices, which tells them from a router's or a
// classifier's.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/evidence/device_work.h"

namespace stepscope::analyzer {

// One layer's, in one direction.
struct AttentionPass {
  Tasks all;     // From its first product to its last.
  Tasks scores;  // The run between the products.
  bool is_backward = false;
};

// In order, and apart from each other.
std::vector<AttentionPass> unfused_attention(const DeviceWork& work);

// By the task's place in `work.tasks`: whether it is part of one of those.
std::vector<bool> attention_tasks(const DeviceWork& work);

}  // namespace stepscope::analyzer
