#include "engine/core/plug_in.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

namespace stepscope::engine {
namespace {

bool is_there(const std::filesystem::path& path) { return access(path.c_str(), F_OK) == 0; }

std::filesystem::path path_of(const char* file) {
  const char* const folder = std::getenv("STEPSCOPE_PLUGIN_PATH");
  if (folder != nullptr && *folder != '\0') {
    std::filesystem::path chosen = std::filesystem::path{folder} / file;
    if (is_there(chosen)) return chosen;
  }
  // Every program on the engine has loaded the probe.
  Dl_info probe{};
  if (dladdr(dlsym(RTLD_DEFAULT, "stepscope_site_of"), &probe) == 0) return file;
  return std::filesystem::path{probe.dli_fname}.parent_path() / file;
}

}  // namespace

PlugInEntry open_plug_in(const char* file, const char* symbol, int scope) {
  const std::filesystem::path path = path_of(file);
  void* const library = dlopen(path.c_str(), RTLD_NOW | scope);
  void* const address = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (address != nullptr) return {.address = address, .is_installed = true};
  return {.is_installed = is_there(path), .error = dlerror()};
}

}  // namespace stepscope::engine
