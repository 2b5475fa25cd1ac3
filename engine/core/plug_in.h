// Opens the shared libraries that hold what is too heavy, or too rare, to link: MPI and CUDA.
#pragma once

#include <string>

namespace stepscope::engine {

struct PlugInEntry {
  void* address = nullptr;
  bool is_installed = false;  // Whether its file was there, even if it could not be loaded.
  std::string error;
};

// Looks in the folder that STEPSCOPE_PLUGIN_PATH names, then beside the probe. `scope` is dlopen's
// RTLD_LOCAL or RTLD_GLOBAL. The library stays loaded.
PlugInEntry open_plug_in(const char* file, const char* symbol, int scope);

}  // namespace stepscope::engine
