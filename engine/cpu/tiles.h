// Kernels work on tiles: a cache-sized stretch of elements as plain floats or integers, whatever
// the dtype and strides of the array that they come from.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "engine/backend/arguments.h"
#include "engine/backend/functions.h"
#include "engine/cpu/traversal.h"

namespace stepscope::engine::cpu {

constexpr std::int64_t tile_size = 1024;

// Computes a function for `count` elements. All three operands must be readable, and the result may
// replace one of them.
template <class T>
using TileKernel = void (*)(const T* a, const T* b, const T* c, T* result, std::int64_t count);

TileKernel<float> real_kernel(Function function);
TileKernel<std::int64_t> integer_kernel(Function function);

template <class T>
TileKernel<T> tile_kernel(Function function) {
  if constexpr (std::is_same_v<T, float>) {
    return real_kernel(function);
  } else {
    return integer_kernel(function);
  }
}

// An array's elements, numbered in a given order of dimensions. T is float or std::int64_t.
template <class T>
class Tiles {
 public:
  Tiles(const Array& array, const Shape& order)
      : data_{array.memory + array.offset * size_of(array.dtype)},
        dtype_{array.dtype},
        traversal_{array, order},
        is_direct_{dtype_ == dtype_of<T>() && traversal_.is_linear()} {}

  // The array's own memory where that is already a tile, and else `buffer`.
  T* place(std::int64_t first, T* buffer) const {
    return is_direct_ ? reinterpret_cast<T*>(data_) + first : buffer;
  }

  // Returns place(first, buffer), holding the elements.
  const T* load(std::int64_t first, std::int64_t count, T* buffer) const {
    if (!is_direct_) gather(first, count, buffer);
    return place(first, buffer);
  }

  void store(std::int64_t first, std::int64_t count, const T* values) const {
    if (!is_direct_ || values != place(first, nullptr)) scatter(first, count, values);
  }

 private:
  void gather(std::int64_t first, std::int64_t count, T* values) const;
  void scatter(std::int64_t first, std::int64_t count, const T* values) const;

  std::byte* data_;
  DType dtype_;
  Traversal traversal_;
  bool is_direct_;
};

extern template class Tiles<float>;
extern template class Tiles<std::int64_t>;

// Truncates, with an answer where C++ has none: NaN and what is out of range give the lowest.
constexpr std::int64_t to_integer(double value) {
  return value >= -0x1p63 && value < 0x1p63 ? static_cast<std::int64_t>(value)
                                            : std::numeric_limits<std::int64_t>::min();
}

}  // namespace stepscope::engine::cpu
