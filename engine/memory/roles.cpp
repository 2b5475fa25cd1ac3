#include "engine/memory/roles.h"

#include <algorithm>
#include <utility>

#include "engine/core/tensor_impl.h"

namespace stepscope {
namespace {

thread_local std::optional<MemoryRole> declared_role;
thread_local bool in_backward = false;

}  // namespace

MemoryRoleScope::MemoryRoleScope(MemoryRole role) : outer_{std::exchange(declared_role, role)} {}
MemoryRoleScope::~MemoryRoleScope() { declared_role = outer_; }

namespace engine {

BackwardRoleScope::BackwardRoleScope() : was_in_backward_{std::exchange(in_backward, true)} {}
BackwardRoleScope::~BackwardRoleScope() { in_backward = was_in_backward_; }

std::optional<MemoryRole> current_declared_role() { return declared_role; }

RoleChoice role_of_result(std::span<const Tensor> inputs, bool extends_graph) {
  if (in_backward) return {MemoryRole::autograd_detail};
  if (declared_role) return {.role = *declared_role, .declared = true};
  const auto reads = [inputs](MemoryRole role) {
    return std::ranges::any_of(inputs,
                               [role](const Tensor& input) { return input.role() == role; });
  };
  if (extends_graph || reads(MemoryRole::activation)) return {MemoryRole::activation};
  if (!reads(MemoryRole::input)) return {MemoryRole::temporary};
  // Prepared data is still input. Once a parameter has touched it, it is the model's work.
  return {reads(MemoryRole::parameter) ? MemoryRole::activation : MemoryRole::input};
}

void note_graph_inputs(std::span<const Tensor> inputs) {
  for (const Tensor& input : inputs) {
    storage_of(input).infer_role(MemoryRole::temporary, MemoryRole::input);
  }
}

}  // namespace engine
}  // namespace stepscope
