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

// PyTorch's own test compares types, which is slow for the many lists of sizes.
inline bool is_tensor_list(const c10::IValue& input) {
  if (!input.isList()) return false;
  const auto members = input.toListRef();
  return (members.empty() || members.front().isTensor()) && input.isTensorList();
}

// Calls `visit` with each TensorImpl, in lists too, but not with numbers that were made tensors.
template <class Visit>
void for_each_tensor(Inputs inputs, Visit visit) {
  for (const c10::IValue& input : inputs) {
    if (is_tensor_list(input)) {
      const auto members = input.toListRef();
      for_each_tensor(Inputs(members.data(), members.size()), visit);
    } else if (input.isTensor() && input.toTensor().defined()) {
      const c10::TensorImpl& tensor = *input.unsafeToTensorImpl();
      if (!tensor.is_wrapped_number()) visit(tensor);
    }
  }
}

}  // namespace stepscope::bridge
