#include "engine/core/layout.h"

#include <algorithm>
#include <utility>

namespace stepscope::engine {

Layout Layout::contiguous(DType dtype, const Shape& shape) {
  return ordered(dtype, shape, row_major_order(shape.rank()));
}

Layout Layout::ordered(DType dtype, const Shape& shape, const Shape& order) {
  shape.numel();  // Checks the sizes.
  Layout layout{dtype, shape, shape};
  std::int64_t stride = 1;
  for (int place = order.rank() - 1; place >= 0; --place) {
    layout.strides[order[place]] = stride;
    stride *= std::max<std::int64_t>(shape[order[place]], 1);
  }
  return layout;
}

std::int64_t Layout::extent() const {
  if (numel() == 0) return 0;
  std::int64_t last = 0;
  for (int dim = 0; dim < rank(); ++dim) last += (shape[dim] - 1) * strides[dim];
  return last + 1;
}

Shape Layout::memory_order() const {
  // An insertion sort is stable and, for so few, the fastest.
  Shape order = row_major_order(rank());
  for (int next = 1; next < rank(); ++next) {
    for (int place = next; place > 0 && strides[order[place - 1]] < strides[order[place]];
         --place) {
      std::swap(order[place - 1], order[place]);
    }
  }
  return order;
}

bool Layout::is_ordered(const Shape& order) const {
  std::int64_t expected = 1;
  for (int place = rank() - 1; place >= 0; --place) {
    const std::int64_t dim = order[place];
    if (shape[dim] != 1 && strides[dim] != expected) return numel() == 0;
    expected *= shape[dim];
  }
  return true;
}

bool Layout::is_contiguous() const { return is_ordered(row_major_order(rank())); }

bool Layout::repeats_elements() const {
  for (int dim = 0; dim < rank(); ++dim) {
    if (shape[dim] > 1 && strides[dim] == 0) return true;
  }
  return false;
}

Layout Layout::broadcast_to(const Shape& target) const {
  Layout result{dtype, target, target, offset};
  const int added = target.rank() - rank();
  for (int dim = 0; dim < target.rank(); ++dim) {
    const bool kept = dim >= added && shape[dim - added] == target[dim];
    result.strides[dim] = kept ? strides[dim - added] : 0;
  }
  return result;
}

Layout Layout::transposed(int first, int second) const {
  Layout result = *this;
  std::swap(result.shape[first], result.shape[second]);
  std::swap(result.strides[first], result.strides[second]);
  return result;
}

Layout Layout::narrowed(int dim, std::int64_t start, std::int64_t length) const {
  Layout result = *this;
  result.shape[dim] = length;
  if (result.numel() > 0) result.offset += start * strides[dim];
  return result;
}

Layout Layout::unsqueezed(int dim) const {
  Layout result = *this;
  result.shape.insert(dim, 1);
  result.strides.insert(dim, dim < rank() ? strides[dim] * shape[dim] : 1);
  return result;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
  Layout result = contiguous(dtype, target);
  result.offset = offset;
  if (is_contiguous()) return result;

  // From the innermost outwards, each new dimension must be cut from one evenly spaced run.
  int next = rank() - 1;
  std::int64_t run_size = 1;
  std::int64_t run_stride = 1;
  for (int dim = target.rank() - 1; dim >= 0; --dim) {
    for (; run_size % target[dim] != 0; --next) {
      if (shape[next] == 1) continue;
      if (run_size == 1) run_stride = strides[next];
      if (strides[next] != run_stride * run_size) return std::nullopt;
      run_size *= shape[next];
    }
    result.strides[dim] = run_stride;
    run_stride *= target[dim];
    run_size /= target[dim];
  }
  return result;
}

Shape row_major_order(int rank, std::optional<int> innermost) {
  Shape order;
  for (int dim = 0; dim < rank; ++dim) {
    if (dim != innermost) order.push_back(dim);
  }
  if (order.rank() < rank) order.push_back(*innermost);
  return order;
}

std::optional<Shape> broadcast_shapes(const Shape& first, const Shape& second) {
  if (first.rank() < second.rank()) return broadcast_shapes(second, first);
  Shape result = first;
  const int added = first.rank() - second.rank();
  for (int dim = 0; dim < second.rank(); ++dim) {
    std::int64_t& size = result[dim + added];
    if (size == 1) size = second[dim];
    if (second[dim] != 1 && second[dim] != size) return std::nullopt;
  }
  return result;
}

}  // namespace stepscope::engine
