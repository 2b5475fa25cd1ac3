// Operators whose result shares memory with their input.
#pragma once

#include <stepscope/tensor.hpp>

#include <cstdint>
#include <limits>
#include <vector>

namespace stepscope {

// One size may be -1. Throws if the strides cannot express the new shape.
Tensor view(const Tensor& input, const Shape& shape);
// These three make a view where they can, and else a copy.
Tensor reshape(const Tensor& input, const Shape& shape);
Tensor flatten(const Tensor& input, int start_dim = 0, int end_dim = -1);
Tensor unflatten(const Tensor& input, int dim, const Shape& sizes);

Tensor squeeze(const Tensor& input);
Tensor squeeze(const Tensor& input, int dim);
Tensor unsqueeze(const Tensor& input, int dim);
Tensor transpose(const Tensor& input, int dim0 = -2, int dim1 = -1);
Tensor permute(const Tensor& input, const Shape& dims);
// Repeats dimensions of size 1 without copying. A size of -1 keeps the dimension as it is.
Tensor expand(const Tensor& input, const Shape& shape);

Tensor select(const Tensor& input, int dim, std::int64_t index);
// As Python's start:end:step, with a positive step.
Tensor slice(const Tensor& input, int dim, std::int64_t start,
             std::int64_t end = std::numeric_limits<std::int64_t>::max(), std::int64_t step = 1);
Tensor narrow(const Tensor& input, int dim, std::int64_t start, std::int64_t length);

// Pieces of `size` along `dim`; the last may be shorter.
std::vector<Tensor> split(const Tensor& input, std::int64_t size, int dim = 0);
std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, int dim = 0);
std::vector<Tensor> unbind(const Tensor& input, int dim = 0);

}  // namespace stepscope
