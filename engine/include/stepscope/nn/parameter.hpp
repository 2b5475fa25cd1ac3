#pragma once

#include <stepscope/tensor.hpp>

namespace stepscope::nn {

// A tensor that a module owns and saves but does not learn, such as a running mean.
// A copy has data of its own, which is what makes a copy of a module independent. A Tensor made
// from one shares its data, as ever.
class Buffer : public Tensor {
 public:
  Buffer() = default;
  // Shares the data of `value`, and declares it to be parameter memory.
  explicit Buffer(const Tensor& value);
  explicit Buffer(const Shape& shape, Scalar value);

  Buffer(const Buffer& other);
  Buffer& operator=(const Buffer& other) { return *this = Buffer{other}; }
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&& other) noexcept;
  // The assignment tells compiled functions that use this tensor to look for its successor.
  ~Buffer() { Tensor::operator=({}); }
};

// A tensor that a module learns. It is copied as a Buffer is, with any pruning mask but without its
// gradient.
class Parameter : public Buffer {
 public:
  Parameter() = default;
  explicit Parameter(const Tensor& value) : Buffer{value} { set_requires_grad(); }

  static Parameter full(const Shape& shape, double value);
  static Parameter zeros(const Shape& shape) { return full(shape, 0); }
  static Parameter ones(const Shape& shape) { return full(shape, 1); }
  // Uniform between -bound and bound.
  static Parameter uniform(const Shape& shape, double bound);
  static Parameter normal(const Shape& shape, double deviation = 1);
};

}  // namespace stepscope::nn
