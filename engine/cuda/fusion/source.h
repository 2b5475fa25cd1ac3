// Writes the CUDA source of a Program.
#pragma once

#include <string>
#include <vector>

#include "engine/backend/program.h"

namespace stepscope::engine::cuda {

// What a kernel is built for, beside its program. Sizes and strides are its arguments.
struct KernelForm {
  struct Access {
    DType dtype;
    bool is_packed;
  };

  std::vector<Access> operands;  // The inputs, then the outputs.
  int width;
  bool has_short_packs;
};

// The kernel's parameters are a Walk and an Operand for each of the form's.
struct KernelSource {
  std::string name;
  std::string text;
};

KernelSource write_kernel(const Program& program, const KernelForm& form);

}  // namespace stepscope::engine::cuda
