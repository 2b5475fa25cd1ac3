// From tensors to their blocks.
#pragma once

#include <c10/core/TensorImpl.h>

#include <optional>

#include "blocks.h"

namespace stepscope::bridge {

// None for a tensor without memory of its own, such as a sparse, fake or wrapping one.
std::optional<Address> address_of(const c10::TensorImpl& tensor);

// Nothing tells when a foreign block is freed. Each call looks whether one of them has been.
void check_next_foreign_storage();

}  // namespace stepscope::bridge
