#pragma once

#include <stepscope/tensor.hpp>

#include <map>
#include <string>

namespace stepscope {

// Tensors by name, such as "encoder.0.weight": what models and optimizers save and restore.
using StateDict = std::map<std::string, Tensor>;

}  // namespace stepscope
