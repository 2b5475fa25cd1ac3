// Checkpoints are safetensors files, which Python's `safetensors` package reads and writes too.
//
// A file that cannot be read or written, or is damaged, gives a std::runtime_error that names it.
#pragma once

#include <stepscope/state_dict.hpp>

#include <filesystem>
#include <map>
#include <string>

namespace stepscope {
namespace nn {
class ModuleBase;
}
namespace optim {
class Optimizer;
}
}  // namespace stepscope

namespace stepscope::checkpoint {

// Notes of your own, such as the epoch.
using Metadata = std::map<std::string, std::string>;

// An existing file is replaced only once the new one is complete.
void save(const std::filesystem::path& file, const StateDict& tensors,
          const Metadata& metadata = {});
void save(const std::filesystem::path& file, const nn::ModuleBase& model,
          const Metadata& metadata = {});
// The names of the optimizer's tensors start with "optimizer.".
void save(const std::filesystem::path& file, const nn::ModuleBase& model,
          const optim::Optimizer& optimizer, const Metadata& metadata = {});

StateDict load(const std::filesystem::path& file);
Metadata load_metadata(const std::filesystem::path& file);

// If these throw, nothing has changed. The first skips any optimizer state in the file.
void restore(const std::filesystem::path& file, nn::ModuleBase& model);
void restore(const std::filesystem::path& file, nn::ModuleBase& model, optim::Optimizer& optimizer);

}  // namespace stepscope::checkpoint
