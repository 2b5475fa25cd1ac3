// Lets a kernel see every array in one dtype and order, through scratch memory where it is not.
#pragma once

#include <optional>

#include "engine/backend/arguments.h"
#include "engine/memory/storage.h"

namespace stepscope::engine::cpu {

// Temporary memory from the engine's allocator, so that it is cached and recorded.
class Scratch : public Storage {
 public:
  explicit Scratch(std::int64_t bytes);
};

class Staged {
 public:
  // Holds the array's values.
  static Staged input(const Array& array, const Shape& order, DType dtype = DType::f32) {
    return {array, order, dtype, true};
  }
  static Staged input(const Array& array) { return input(array, row_major_order(array.rank())); }
  // Holds anything. Call commit() when it is written.
  static Staged output(const Array& array, const Shape& order, DType dtype = DType::f32) {
    return {array, order, dtype, false};
  }
  static Staged output(const Array& array) { return output(array, row_major_order(array.rank())); }

  Staged(const Array& array, const Shape& order, DType dtype, bool keeps_values);

  const Array& array() const { return staged_; }
  template <class T = float>
  T* data() const {
    return staged_.data<T>();
  }
  // Writes the values back to the array.
  void commit() const;

 private:
  const Array& original_;
  Array staged_;
  std::optional<Scratch> scratch_;
};

}  // namespace stepscope::engine::cpu
