// Magnitude pruning. A pruned weight is zero, gets no gradient, and stays zero under any optimizer.
// The mask is copied and saved with its parameter.
#pragma once

#include <stepscope/nn/module.hpp>

#include <vector>

namespace stepscope::nn::prune {

// The parameters that are usually pruned: those of two dimensions or more, so no bias or gain.
std::vector<Tensor> weights_of(const ModuleBase& module);

// Prunes the share `amount` of the weights that are left, smallest magnitudes first.
void l1_unstructured(const Tensor& parameter, double amount);
// Likewise, but the weights of all the parameters compete with each other.
void global_unstructured(const std::vector<Tensor>& parameters, double amount);

bool is_pruned(const Tensor& parameter);
bool is_pruned(const ModuleBase& module);

// Makes the pruning permanent: the zeros stay as ordinary values, and the masks are released.
void remove(const Tensor& parameter);
void remove(const ModuleBase& module);

}  // namespace stepscope::nn::prune
