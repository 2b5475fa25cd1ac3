// Operators that pick or join elements. Indices are i64, and none may be negative.
#pragma once

#include <stepscope/tensor.hpp>

#include <cstdint>
#include <vector>

namespace stepscope {

Tensor index_select(const Tensor& input, int dim, const Tensor& index);
Tensor gather(const Tensor& input, int dim, const Tensor& index);
// The reverse of gather: a copy of `input` with `source` added where `index` points.
Tensor scatter_add(const Tensor& input, int dim, const Tensor& index, const Tensor& source);
// The rows of `weight` that `indices` names.
Tensor embedding(const Tensor& indices, const Tensor& weight);
Tensor one_hot(const Tensor& indices, std::int64_t classes);

Tensor cat(const std::vector<Tensor>& tensors, int dim = 0);
Tensor stack(const std::vector<Tensor>& tensors, int dim = 0);
Tensor flip(const Tensor& input, int dim);
Tensor tril(const Tensor& input, std::int64_t diagonal = 0);
Tensor triu(const Tensor& input, std::int64_t diagonal = 0);

}  // namespace stepscope
