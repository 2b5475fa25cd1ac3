// Reaches a function of NVIDIA's own library, which its double hides from the linker.
#pragma once

#include <dlfcn.h>

#include <cstdlib>

#include "tests/rig/rig.h"

namespace stepscope::rig {

template <class Function>
Function* find_real(const char* library_path, const char* name) {
  void* library = dlopen(library_path, RTLD_LAZY | RTLD_LOCAL);
  void* function = library ? dlsym(library, name) : nullptr;
  if (!function) {
    complain(dlerror());
    std::abort();
  }
  return reinterpret_cast<Function*>(function);
}

}  // namespace stepscope::rig

#define STEPSCOPE_REAL(name)                                                           \
  ([] {                                                                                \
    static auto* const function =                                                      \
        stepscope::rig::find_real<decltype(name)>(STEPSCOPE_REAL_LIBRARY_PATH, #name); \
    return function;                                                                   \
  }())
