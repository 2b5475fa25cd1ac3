#include <stepscope/shape.hpp>

#include <algorithm>
#include <limits>
#include <ostream>

#include "engine/core/errors.h"

namespace stepscope {

Shape Shape::filled(int rank, std::int64_t value) {
  Shape shape;
  for (int dim = 0; dim < rank; ++dim) shape.push_back(value);
  return shape;
}

std::int64_t Shape::numel() const {
  // Leaves room for the size in bytes, and for the allocator to round that up.
  constexpr std::int64_t limit = std::numeric_limits<std::int64_t>::max() / 16;
  std::int64_t product = 1;
  bool has_zero = false;
  for (const std::int64_t size : *this) {
    if (size < 0) engine::reject("shape {} has a negative size", *this);
    has_zero |= size == 0;
    if (size != 0 && (__builtin_mul_overflow(product, size, &product) || product > limit)) {
      engine::reject("shape {} has too many elements", *this);
    }
  }
  return has_zero ? 0 : product;
}

void Shape::insert(int dim, std::int64_t value) {
  push_back(value);
  std::rotate(begin() + dim, end() - 1, end());
}

void Shape::erase(int dim) {
  std::rotate(begin() + dim, begin() + dim + 1, end());
  --rank_;
}

void Shape::throw_too_many_dimensions() {
  engine::fail("Shape", "a tensor has at most {} dimensions", max_rank);
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(size);
  }
  return text + "]";
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

}  // namespace stepscope
