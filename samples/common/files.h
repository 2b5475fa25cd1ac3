#pragma once

#include <cerrno>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>

namespace samples {

inline std::string read_file(const std::string& name) {
  std::ifstream file{name, std::ios::binary};
  file.peek();  // A folder opens, and fails only now.
  if (file.fail()) throw std::system_error{errno, std::generic_category(), name};
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

}  // namespace samples
