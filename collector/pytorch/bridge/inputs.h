// What an operator's inputs tell.
#pragma once

#include <ATen/core/ivalue.h>

#include <string_view>

#include "thread.h"

namespace stepscope::bridge {

using Inputs = c10::ArrayRef<const c10::IValue>;

stepscope_dtype dtype_of(c10::ScalarType type);
// Others may throw when they are asked for their sizes.
bool has_plain_sizes(const at::Tensor& tensor);

// Fills `thread.inputs`, which point into the tensors and into `thread.settings`.
void describe_inputs(std::string_view name, Inputs inputs, Thread& thread);

bool needs_gradient(Inputs inputs);

// Of the first tensor, or negative.
std::int64_t bytes_of_first(Inputs inputs);

// Calls `visit` with each TensorImpl, in lists too, but not with numbers that were made tensors.
template <class Visit>
void for_each_tensor(Inputs inputs, Visit visit) {
  for (const c10::IValue& input : inputs) {
    if (input.isTensorList()) {
      const auto members = input.toListRef();
      for_each_tensor(Inputs(members.data(), members.size()), visit);
    } else if (input.isTensor() && input.toTensor().defined()) {
      const c10::TensorImpl& tensor = *input.unsafeToTensorImpl();
      if (!tensor.is_wrapped_number()) visit(tensor);
    }
  }
}

}  // namespace stepscope::bridge
