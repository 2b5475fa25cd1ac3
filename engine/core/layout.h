#pragma once

#include <stepscope/dtype.hpp>
#include <stepscope/shape.hpp>

#include <cstdint>
#include <optional>

namespace stepscope::engine {

// Where a tensor's elements lie in its memory. Strides and the offset count elements.
//
// An "order" lists the dimensions from the outermost in memory to the innermost.
struct Layout {
  DType dtype = DType::f32;
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;

  // These throw if the shape is not a valid one.
  static Layout contiguous(DType dtype, const Shape& shape);
  static Layout ordered(DType dtype, const Shape& shape, const Shape& order);

  int rank() const { return shape.rank(); }
  std::int64_t numel() const {
    std::int64_t product = 1;
    for (const std::int64_t size : shape) product *= size;
    return product;
  }
  // The elements from the first to the last, gaps included.
  std::int64_t extent() const;
  Shape memory_order() const;
  bool is_ordered(const Shape& order) const;
  bool is_contiguous() const;
  // Whether it is contiguous in some order.
  bool is_dense() const { return is_ordered(memory_order()); }
  // Whether several positions share an element, as after `expand`.
  bool repeats_elements() const;
  bool operator==(const Layout&) const = default;

  // The same memory seen another way. The arguments must be valid.
  Layout broadcast_to(const Shape& target) const;
  Layout transposed(int first, int second) const;
  Layout narrowed(int dim, std::int64_t start, std::int64_t length) const;
  Layout unsqueezed(int dim) const;
  // Nothing if the strides cannot express the shape.
  std::optional<Layout> reshaped(const Shape& target) const;
};

// 0, 1, ... with `innermost`, if it is given, moved to the end.
Shape row_major_order(int rank, std::optional<int> innermost = {});
inline Shape channels_last_order() { return {0, 2, 3, 1}; }

// Nothing if the two do not broadcast.
std::optional<Shape> broadcast_shapes(const Shape& first, const Shape& second);

// The sizes from dimension `begin` up to `end`.
inline Shape sizes_between(const Shape& shape, int begin, int end) {
  return std::span{shape.begin() + begin, shape.begin() + end};
}

}  // namespace stepscope::engine
