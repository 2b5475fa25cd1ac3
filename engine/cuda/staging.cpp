#include "engine/cuda/staging.h"

#include <cstdint>

#include "engine/cuda/context.h"

namespace stepscope::engine::cuda {

Staged::Staged(Backend& backend, Use use, const Array& array, const Shape& order, DType dtype,
               std::size_t alignment)
    : backend_{backend}, original_{array}, staged_{Layout::ordered(dtype, array.shape, order)} {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(first_byte(array)) % alignment == 0;
  if (array.numel() == 0 || (array.dtype == dtype && array.is_ordered(order) && is_aligned)) {
    staged_.memory = first_byte(array);
    return;
  }
  scratch_ = scratch(array.numel() * size_of(dtype));
  staged_.memory = scratch_.get();
  if (use == Use::input) backend.copy(array, staged_);
}

void Staged::commit() const {
  if (scratch_) backend_.copy(staged_, original_);
}

}  // namespace stepscope::engine::cuda
