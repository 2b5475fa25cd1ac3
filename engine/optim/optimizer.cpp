#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/optim/optimizer.hpp>
#include <stepscope/probe.hpp>

#include <algorithm>
#include <atomic>
#include <limits>
#include <unordered_set>

#include "engine/core/errors.h"
#include "engine/nn/pruning_mask.h"

namespace stepscope::optim {
namespace {

// An address would not do: it changes in a move, and the next optimizer may get the same one.
std::atomic<std::uint64_t> instance_count = 0;

void check_parameters(const std::string& optimizer, const std::vector<Tensor>& parameters) {
  if (parameters.empty()) engine::fail(optimizer, "there are no parameters");
  std::unordered_set<const void*> seen;
  for (const Tensor& parameter : parameters) {
    const auto refuse = [&, position = seen.size()](const char* fault) {
      engine::fail(optimizer, "parameter {} {}", position, fault);
    };
    if (!parameter.defined()) refuse("is undefined");
    if (!parameter.is_leaf()) refuse("is computed from other tensors");
    if (!seen.insert(&parameter.impl()).second) refuse("is listed twice");
  }
}

}  // namespace

Optimizer::Optimizer(std::string name, const std::vector<Tensor>& parameters, double learning_rate,
                     std::vector<std::string> state_names)
    : name_{std::move(name)}, instance_{++instance_count}, state_names_{std::move(state_names)} {
  check_parameters(name_, parameters);
  set_learning_rate(learning_rate);
  for (const Tensor& parameter : parameters) {
    parameter.declare_role(MemoryRole::parameter);
    entries_.push_back({.parameter = parameter});
  }
}

void Optimizer::step(std::source_location where) {
  {
    const Scope span{name_ + ".step", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_OPTIMIZER_STEP, where};
    const NoGrad no_grad;
    for (const Group& group : start_update()) {
      update(group);
      // Momentum from before the pruning would move the weights again.
      for (const Tensor& parameter : group.parameters) engine::zero_pruned(parameter);
    }
  }
  stepscope_optimizer_step(instance_, name_.c_str());
}

void Optimizer::skip_step(std::source_location where) {
  {
    const Scope span{name_ + ".skip_step", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_OPTIMIZER_STEP,
                     where};
  }
  stepscope_optimizer_step(instance_, name_.c_str());
}

void Optimizer::zero_grad(ZeroGradOptions options, std::source_location where) {
  const Scope span{name_ + ".zero_grad", STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_ZERO_GRAD, where};
  for (const Entry& entry : entries_) {
    if (options.set_to_none) {
      entry.parameter.set_grad({});
    } else if (const Tensor gradient = entry.parameter.grad(); gradient.defined()) {
      zero_(gradient);
    }
  }
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.parameter);
  return all;
}

void Optimizer::set_learning_rate(double learning_rate) {
  expect_not_negative("learning_rate", learning_rate);
  learning_rate_ = learning_rate;
}

void Optimizer::expect_option_below(double limit, const char* option, double value) const {
  if (value >= 0 && value < limit) return;
  engine::fail(name_, "{} must be in [0, {}), but is {}", option, limit, value);
}

void Optimizer::expect_not_negative(const char* option, double value) const {
  expect_option_below(std::numeric_limits<double>::infinity(), option, value);
}

// Counts an update for each parameter that has a gradient. As a rule they form one group.
std::vector<Optimizer::Group> Optimizer::start_update() {
  std::vector<Group> groups;
  for (Entry& entry : entries_) {
    Tensor gradient = entry.parameter.grad();
    if (!gradient.defined()) continue;
    if (entry.steps == 0) entry.state = new_state(entry.parameter);
    for (Tensor& state : entry.state) {  // The model may have moved since the last step.
      if (state.device() != entry.parameter.device())
        state.set_data(to(state, entry.parameter.device()));
    }
    auto group = std::ranges::find(groups, ++entry.steps, &Group::step);
    if (group == groups.end()) {
      group = groups.insert(group, {.step = entry.steps});
      group->state.resize(state_names_.size());
    }
    group->parameters.push_back(entry.parameter);
    group->gradients.push_back(std::move(gradient));
    for (std::size_t i = 0; i < entry.state.size(); ++i) group->state[i].push_back(entry.state[i]);
  }
  return groups;
}

std::vector<Tensor> Optimizer::new_state(const Tensor& parameter) const {
  const MemoryRoleScope role{MemoryRole::optimizer_state};
  std::vector<Tensor> state(state_names_.size());
  for (Tensor& tensor : state) tensor = zeros_like(parameter);
  return state;
}

}  // namespace stepscope::optim
