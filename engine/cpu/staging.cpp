#include "engine/cpu/staging.h"

#include "engine/backend/registry.h"

namespace stepscope::engine::cpu {

Scratch::Scratch(std::int64_t bytes) : Storage{allocator_for(Device::cpu()), bytes} {}

Staged::Staged(const Array& array, const Shape& order, DType dtype, bool keeps_values)
    : original_{array}, staged_{array} {
  if (array.numel() == 0 || (array.dtype == dtype && array.is_ordered(order))) return;
  scratch_.emplace(array.numel() * size_of(dtype));
  staged_ = {Layout::ordered(dtype, array.shape, order), scratch_->data()};
  if (keeps_values) backend_for(Device::cpu()).copy(array, staged_);
}

void Staged::commit() const {
  if (scratch_) backend_for(Device::cpu()).copy(staged_, original_);
}

}  // namespace stepscope::engine::cpu
