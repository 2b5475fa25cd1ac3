// What the symbol table of a loaded file says about its device code.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace stepscope::rig {

struct KernelSymbols {
  const char* name = "kernel";                         // Mangled, and never freed.
  std::vector<std::span<std::byte>> shared_variables;  // All those of the file that it is in.
};

KernelSymbols symbols_of(const void* kernel);

}  // namespace stepscope::rig
