// Finds NVIDIA's libraries. The plug-in links none, since the program decides which are the right
// ones.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <string>

namespace stepscope::cupti {

// A library that stays open until the process ends.
struct Library {
  void* handle = nullptr;
  std::string path;

  // Returns false, and leaves null, if there is no such function.
  template <class Function>
  bool find(const char* name, Function*& function) const {
    function = handle != nullptr ? reinterpret_cast<Function*>(dlsym(handle, name)) : nullptr;
    return function != nullptr;
  }
};

// The library of this process whose file is named `stem`.so or `stem`-, then anything. It loads
// none.
Library loaded_library(const std::string& stem);

// As 13000 for 13.0, or 0 if the driver is not loaded.
std::uint32_t driver_version();
// The major version alone, as 13000, or 0 if the runtime is not loaded as a shared library.
std::uint32_t runtime_version();

// The libcupti that is in the process already, as a second one would collide with it, or else one
// of the program's CUDA version. Throws std::runtime_error if there is none.
Library open_cupti();

}  // namespace stepscope::cupti
