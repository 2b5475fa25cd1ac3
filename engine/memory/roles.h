// Works out what memory is for, where nobody has declared it.
#pragma once

#include <stepscope/tensor.hpp>

#include <optional>
#include <span>

#include "engine/memory/storage.h"

namespace stepscope::engine {

// That of this thread's innermost MemoryRoleScope.
std::optional<MemoryRole> current_declared_role();

// The role of what an operator computes from these inputs.
RoleChoice role_of_result(std::span<const Tensor> inputs, bool extends_graph);

// What the user feeds into a graph, and is nothing else yet, is an input.
void note_graph_inputs(std::span<const Tensor> inputs);

// While one lives, what this thread computes is autograd_detail.
class BackwardRoleScope {
 public:
  BackwardRoleScope();
  ~BackwardRoleScope();
  BackwardRoleScope(const BackwardRoleScope&) = delete;
  BackwardRoleScope& operator=(const BackwardRoleScope&) = delete;

 private:
  bool was_in_backward_;
};

}  // namespace stepscope::engine
