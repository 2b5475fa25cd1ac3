// Operators that fold dimensions away. With no dims named, they fold all.
#pragma once

#include <stepscope/tensor.hpp>

#include <initializer_list>
#include <optional>

namespace stepscope {

// One dimension or several: sum(x, 1) or sum(x, {0, 2}).
struct Dims {
  Dims() = default;
  Dims(int dim) : list{dim} {}
  Dims(std::initializer_list<std::int64_t> dims) : list{dims} {}
  Dims(const Shape& dims) : list{dims} {}

  Shape list;
};

struct VarianceOptions {
  std::int64_t correction = 1;  // Subtracted from the count in the divisor.
  bool keepdim = false;
};

// Integers and bools add up as i64.
Tensor sum(const Tensor& input, const Dims& dims = {}, bool keepdim = false);
Tensor mean(const Tensor& input, const Dims& dims = {}, bool keepdim = false);
Tensor var(const Tensor& input, const Dims& dims = {}, VarianceOptions options = {});
Tensor stddev(const Tensor& input, const Dims& dims = {}, VarianceOptions options = {});
// The Euclidean norm.
Tensor norm(const Tensor& input, const Dims& dims = {}, bool keepdim = false);
Tensor logsumexp(const Tensor& input, const Dims& dims = {}, bool keepdim = false);

// The values alone, as PyTorch's amax and amin: NaN wins, and ties share the gradient.
Tensor max(const Tensor& input, const Dims& dims = {}, bool keepdim = false);
Tensor min(const Tensor& input, const Dims& dims = {}, bool keepdim = false);
// The first position of the extreme. With no dim, it counts through the flattened input.
Tensor argmax(const Tensor& input, std::optional<int> dim = {}, bool keepdim = false);
Tensor argmin(const Tensor& input, std::optional<int> dim = {}, bool keepdim = false);
Tensor any(const Tensor& input, const Dims& dims = {}, bool keepdim = false);
Tensor all(const Tensor& input, const Dims& dims = {}, bool keepdim = false);

// Whether shapes and values are the same.
bool equal(const Tensor& left, const Tensor& right);
// Whether |left - right| <= absolute + relative * |right| everywhere.
bool allclose(const Tensor& left, const Tensor& right, double relative = 1e-5,
              double absolute = 1e-8);

}  // namespace stepscope
