#pragma once

#include <stepscope/tensor.hpp>

#include <initializer_list>
#include <optional>
#include <span>

namespace stepscope {

// What is left unset follows from the values or the model tensor, and else is f32 on the CPU.
struct TensorOptions {
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  bool requires_grad = false;
};

Tensor empty(const Shape& shape, const TensorOptions& options = {});
Tensor zeros(const Shape& shape, const TensorOptions& options = {});
Tensor ones(const Shape& shape, const TensorOptions& options = {});
Tensor full(const Shape& shape, Scalar value, const TensorOptions& options = {});

// Contiguous tensors with the shape of `model`.
Tensor empty_like(const Tensor& model, const TensorOptions& options = {});
Tensor zeros_like(const Tensor& model, const TensorOptions& options = {});
Tensor ones_like(const Tensor& model, const TensorOptions& options = {});
Tensor full_like(const Tensor& model, Scalar value, const TensorOptions& options = {});

// From `start` up to but not including `end`. It is i64 if all three are integers.
Tensor arange(Scalar start, Scalar end, Scalar step = 1, const TensorOptions& options = {});
Tensor arange(Scalar end, const TensorOptions& options = {});
Tensor linspace(double start, double end, std::int64_t steps, const TensorOptions& options = {});
Tensor eye(std::int64_t size, const TensorOptions& options = {});

// Copies row-major elements of `dtype`, then converts them as `options` asks.
Tensor from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype,
                  const TensorOptions& options = {});

// Copies row-major values. A list in braces is f32: tensor({1, 2, 3, 4}, {2, 2}).
Tensor tensor(std::initializer_list<double> values);
Tensor tensor(std::initializer_list<double> values, const Shape& shape,
              const TensorOptions& options = {});

// A vector or a span gives the dtype of its elements: tensor(std::vector<std::int64_t>{0, 2}).
template <class Values>
  requires Element<typename Values::value_type>
Tensor tensor(const Values& values, const Shape& shape, const TensorOptions& options = {}) {
  return from_bytes(std::as_bytes(std::span{values}), shape,
                    dtype_of<typename Values::value_type>(), options);
}
template <class Values>
  requires Element<typename Values::value_type>
Tensor tensor(const Values& values) {
  return tensor(values, Shape{static_cast<std::int64_t>(values.size())});
}

}  // namespace stepscope
