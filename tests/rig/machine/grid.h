// Runs the threads of a kernel.
#pragma once

#include <vector_types.h>

#include "tests/rig/device/kernel.h"
#include "tests/rig/machine/symbols.h"

namespace stepscope::rig {

struct Kernel {
  const void* address;
  Signature signature;
  KernelSymbols symbols;
};

// Throws a Failure if threads wait for each other in vain.
void run_grid(const Kernel& kernel, void* const* arguments, dim3 blocks, dim3 threads);

}  // namespace stepscope::rig
