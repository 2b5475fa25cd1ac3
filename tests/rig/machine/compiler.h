// Compiles for the host what NVRTC has compiled for a GPU.
#pragma once

#include <map>
#include <string>

namespace stepscope::rig {

struct Source {
  std::string text;
  std::map<std::string, std::string> headers;  // By the name that includes them.
};

// Loads and registers the kernel of this name. Compiled files are kept, named by their content.
const void* compile_for_host(const Source& source, const std::string& kernel);

}  // namespace stepscope::rig
