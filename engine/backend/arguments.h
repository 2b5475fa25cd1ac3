// The plain data that kernels take.
#pragma once

#include <stepscope/ops/image.hpp>
#include <stepscope/scalar.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/core/layout.h"

namespace stepscope::engine {

// Elements in a device's memory, which it does not own.
struct Array : Layout {
  std::byte* memory = nullptr;

  template <class T>
  T* data() const {
    return reinterpret_cast<T*>(memory) + offset;
  }
  Array seen_as(const Layout& layout) const { return {layout, memory}; }
};

using Arrays = std::span<const Array>;

// An operand that is an array or a constant.
struct Source {
  Source() = default;
  Source(const Array& values) : array{&values} {}
  Source(Scalar value) : constant{value} {}

  const Array* array = nullptr;
  Scalar constant;
};

// What element-wise arithmetic is done in: f32, or i64 that wraps.
enum class Domain : std::uint8_t { real, integer };

constexpr Domain domain_of(DType dtype) {
  return is_floating(dtype) ? Domain::real : Domain::integer;
}

// Values that follow from their position: start + scale * term(position).
struct Sequence {
  enum class Term : std::uint8_t {
    position,
    uniform,  // In [0, 1).
    normal,
    integer,  // Uniform in [0, bound).
  };

  Term term = Term::position;
  Scalar start = 0;
  Scalar scale = 1;
  std::uint64_t bound = 0;
  std::uint64_t seed = 0;
  std::uint64_t first_position = 0;
};

// How a convolution or a pooling slides over an image.
struct Window {
  Size2d kernel = 1;
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
};

struct Softmax {
  int dim = 0;
  bool logarithmic = false;
  float scale = 1;      // Applied to the input first.
  bool causal = false;  // With `dim` last: in each matrix, what is right of the diagonal gives 0.
};

}  // namespace stepscope::engine
