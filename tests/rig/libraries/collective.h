// What one rank gives to an all-reduce or a broadcast, and the arithmetic of it.
#pragma once

#include <nccl.h>

#include <optional>
#include <string>

#include "tests/rig/libraries/exchange.h"

namespace stepscope::rig {

struct Collective {
  const void* input = nullptr;
  void* output = nullptr;
  std::size_t count = 0;
  ncclDataType_t type = ncclFloat32;
  ncclRedOp_t fold = ncclSum;
  std::optional<int> root;  // A broadcast has one.

  std::size_t bytes() const;
  bool reads_input(int rank) const { return !root || *root == rank; }
  std::string kernel_name() const;

  void post(Exchange&) const;
  // Writes the output, once all have posted.
  void finish(const Exchange&) const;
};

}  // namespace stepscope::rig
