// Lets a kernel see an array in the dtype and order that it wants, through scratch memory if
// needed.
#pragma once

#include <cstddef>
#include <memory>

#include "engine/backend/backend.h"

namespace stepscope::engine::cuda {

class Staged {
 public:
  enum class Use : std::uint8_t { input, output };

  // The staged array has exactly the strides of `order`, in dimensions of size 1 too, and starts on
  // a multiple of `alignment` bytes. An input holds the values; an output needs commit().
  Staged(Backend& backend, Use use, const Array& array, const Shape& order, DType dtype,
         std::size_t alignment = 1);
  Staged(Backend& backend, Use use, const Array& array)
      : Staged{backend, use, array, row_major_order(array.rank()), array.dtype} {}

  const Array& array() const { return staged_; }
  // Writes the values back to the original.
  void commit() const;

 private:
  Backend& backend_;
  Array original_;
  Array staged_;
  std::shared_ptr<std::byte> scratch_;
};

inline std::byte* first_byte(const Array& array) {
  return array.memory + array.offset * size_of(array.dtype);
}

}  // namespace stepscope::engine::cuda
