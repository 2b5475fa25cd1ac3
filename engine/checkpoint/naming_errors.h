#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

namespace stepscope::checkpoint {

// Runs `work`, and puts the operation and the file before the message of whatever it throws.
template <class Work>
auto naming_errors(const std::string& operation, const std::filesystem::path& file, Work work) {
  try {
    return work();
  } catch (const std::exception& error) {
    throw std::runtime_error{"checkpoint::" + operation + ": " + file.string() + ": " +
                             error.what()};
  }
}

}  // namespace stepscope::checkpoint
