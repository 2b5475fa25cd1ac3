#include <stepscope/autograd.hpp>
#include <stepscope/nn/module.hpp>
#include <stepscope/ops/elementwise.hpp>

#include <unordered_set>

#include "engine/core/errors.h"
#include "engine/core/structure.h"
#include "engine/core/tracer.h"
#include "engine/nn/path.h"
#include "engine/nn/pruning_mask.h"

namespace stepscope::nn {
namespace {

// Every parameter and buffer at any depth, each named by its path.
Members tensors_of(const ModuleBase& module, const std::string& path = {}) {
  Members found;
  for (Member& member : module.members()) {
    member.name = join_path(path, member.name);
    if (member.module != nullptr) {
      const Members inner = tensors_of(*member.module, member.name);
      found.insert(found.end(), inner.begin(), inner.end());
    } else if ((member.parameter != nullptr ? member.parameter : member.buffer)->defined()) {
      found.push_back(std::move(member));
    }
  }
  return found;
}

const Tensor& tensor_of(const Member& member) {
  return member.parameter != nullptr ? *member.parameter : *member.buffer;
}

void add_named(StateDict& state, const std::string& name, const Tensor& tensor) {
  if (!state.emplace(name, tensor).second) {
    engine::fail("state_dict", "two members are named '{}'", name);
  }
}

// The module's own handles, without pruning masks.
StateDict handles_of(const ModuleBase& module) {
  StateDict handles;
  for (const Member& member : tensors_of(module))
    add_named(handles, member.name, tensor_of(member));
  return handles;
}

std::string mask_name(const std::string& name) { return name + "_mask"; }

// Removes the pruning masks from `state`, and returns them by the names of their tensors.
StateDict take_masks(StateDict& state, const StateDict& ours) {
  StateDict masks;
  for (const auto& [name, tensor] : ours) {
    if (!state.contains(mask_name(name)) || ours.contains(mask_name(name))) continue;
    const Tensor& mask = masks[name] = state.extract(mask_name(name)).mapped();
    if (mask.shape() != tensor.shape()) {
      engine::fail("load_state_dict", "'{}' is {} in the module, but its mask is {} in the state",
                   name, tensor.shape(), mask.shape());
    }
  }
  return masks;
}

void expect_names_in(const StateDict& all, const StateDict& wanted, std::string_view owner) {
  for (const auto& [name, tensor] : wanted) {
    if (!all.contains(name)) {
      engine::fail("load_state_dict", "the {} has no '{}'", owner, name);
    }
  }
}

void expect_fit(const std::string& name, const Tensor& ours, const Tensor& given) {
  if (ours.shape() == given.shape() && is_floating(ours.dtype()) == is_floating(given.dtype())) {
    return;
  }
  engine::fail("load_state_dict", "'{}' is {}{} in the module, but {}{} in the state", name,
               ours.dtype(), ours.shape(), given.dtype(), given.shape());
}

}  // namespace

std::vector<std::pair<std::string, Tensor>> ModuleBase::named_parameters() const {
  std::vector<std::pair<std::string, Tensor>> named;
  std::unordered_set<const Parameter*> seen;
  for (const Member& member : tensors_of(*this)) {
    if (member.parameter != nullptr && seen.insert(member.parameter).second) {
      named.emplace_back(member.name, *member.parameter);
    }
  }
  return named;
}

std::vector<Tensor> ModuleBase::parameters() const {
  std::vector<Tensor> all;
  for (auto& [name, parameter] : named_parameters()) all.push_back(std::move(parameter));
  return all;
}

std::int64_t ModuleBase::parameter_count() const {
  std::int64_t count = 0;
  for (const Tensor& parameter : parameters()) count += parameter.numel();
  return count;
}

StateDict ModuleBase::state_dict() const {
  StateDict state;
  for (const auto& [name, tensor] : handles_of(*this)) {
    add_named(state, name, tensor.detach());
    const Tensor& mask = engine::pruning_mask_of(tensor);
    if (mask.defined()) add_named(state, mask_name(name), mask);
  }
  return state;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it writes through the tensors' handles.
void ModuleBase::load_state_dict(const StateDict& state, LoadOptions options) {
  const StateDict ours = handles_of(*this);
  StateDict values = state;
  const StateDict masks = take_masks(values, ours);
  if (options.strict) {
    expect_names_in(values, ours, "state");
    expect_names_in(ours, values, "module");
  }
  for (const auto& [name, tensor] : ours) {
    if (values.contains(name)) expect_fit(name, tensor, values.at(name));
  }
  const NoGrad no_grad;
  for (const auto& [name, tensor] : ours) {
    if (!values.contains(name)) continue;
    copy_(tensor, values.at(name));
    engine::set_pruning_mask(tensor, masks.contains(name) ? masks.at(name) : Tensor{});
  }
}

// Every assignment of a module comes through here.
ModuleBase::Flag& ModuleBase::Flag::operator=(const Flag& other) {
  if (this == &other) return *this;
  *value = *other.value;
  if (was_traced) engine::note_structure_change();
  return *this;
}

bool ModuleBase::is_training() const {
  if (engine::active_tracer) engine::active_tracer->note_training_mode(training_.value);
  return *training_.value;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the flag.
void ModuleBase::train(bool training) {
  engine::graph_break("train");
  *training_.value = training;
  for (const Member& member : members()) {
    // The members of a module that can be changed can be changed too.
    if (member.module != nullptr) const_cast<ModuleBase*>(member.module)->train(training);
  }
}

}  // namespace stepscope::nn
