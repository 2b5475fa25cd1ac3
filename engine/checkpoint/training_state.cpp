#include <stepscope/checkpoint.hpp>
#include <stepscope/nn/module.hpp>
#include <stepscope/optim/optimizer.hpp>

#include <stdexcept>

#include "engine/checkpoint/naming_errors.h"

namespace stepscope::checkpoint {
namespace {

constexpr std::string_view optimizer_prefix = "optimizer.";

struct TrainingState {
  StateDict model;
  StateDict optimizer;
};

TrainingState load_parts(const std::filesystem::path& file, const nn::ModuleBase& model) {
  const MemoryRoleScope role{MemoryRole::temporary};
  const StateDict of_model = model.state_dict();  // It may have a member named "optimizer".
  TrainingState state;
  for (const auto& [name, tensor] : load(file)) {
    if (name.starts_with(optimizer_prefix) && !of_model.contains(name)) {
      state.optimizer[name.substr(optimizer_prefix.size())] = tensor;
    } else {
      state.model[name] = tensor;
    }
  }
  return state;
}

}  // namespace

void save(const std::filesystem::path& file, const nn::ModuleBase& model,
          const Metadata& metadata) {
  save(file, model.state_dict(), metadata);
}

void save(const std::filesystem::path& file, const nn::ModuleBase& model,
          const optim::Optimizer& optimizer, const Metadata& metadata) {
  StateDict tensors = model.state_dict();
  for (const auto& [name, tensor] : optimizer.state_dict()) {
    tensors[std::string{optimizer_prefix} + name] = tensor;
  }
  save(file, tensors, metadata);
}

void restore(const std::filesystem::path& file, nn::ModuleBase& model) {
  const TrainingState state = load_parts(file, model);
  naming_errors("restore", file, [&] { model.load_state_dict(state.model); });
}

void restore(const std::filesystem::path& file, nn::ModuleBase& model,
             optim::Optimizer& optimizer) {
  const TrainingState state = load_parts(file, model);
  naming_errors("restore", file, [&] {
    const StateDict before = optimizer.state_dict();
    optimizer.load_state_dict(state.optimizer);
    try {
      model.load_state_dict(state.model);
    } catch (...) {
      optimizer.load_state_dict(before);
      throw;
    }
  });
}

}  // namespace stepscope::checkpoint
