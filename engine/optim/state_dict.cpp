#include <stepscope/autograd.hpp>
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/optim/optimizer.hpp>

#include "engine/core/errors.h"

namespace stepscope::optim {
namespace {

std::string key_of(std::size_t position, const std::string& name) {
  return std::to_string(position) + '.' + name;
}

Tensor take(StateDict& unread, const std::string& key, const Shape& shape) {
  const auto node = unread.extract(key);
  if (node.empty()) {
    engine::fail("load_state_dict", "the state has no '{}'", key);
  }
  if (node.mapped().shape() != shape) {
    engine::fail("load_state_dict", "'{}' is {} in the optimizer, but {} in the state", key, shape,
                 node.mapped().shape());
  }
  return node.mapped();
}

}  // namespace

StateDict Optimizer::state_dict() const {
  StateDict state;
  for (std::size_t position = 0; position < entries_.size(); ++position) {
    const Entry& entry = entries_[position];
    if (entry.steps == 0) continue;
    state[key_of(position, "step")] = full({}, entry.steps, {.dtype = DType::i64});
    for (std::size_t i = 0; i < state_names_.size(); ++i) {
      state[key_of(position, state_names_[i])] = entry.state[i];
    }
  }
  return state;
}

void Optimizer::load_state_dict(const StateDict& state) {
  StateDict unread = state;
  std::vector<Entry> loaded(entries_.size());
  for (std::size_t position = 0; position < entries_.size(); ++position) {
    loaded[position] = read_entry(position, unread);
  }
  if (!unread.empty()) {
    engine::fail("load_state_dict", "this {} has no '{}'", name_, unread.begin()->first);
  }
  entries_ = std::move(loaded);
}

Optimizer::Entry Optimizer::read_entry(std::size_t position, StateDict& unread) const {
  Entry entry{.parameter = entries_[position].parameter};
  const std::string step_key = key_of(position, "step");
  if (!unread.contains(step_key)) return entry;

  entry.steps = take(unread, step_key, {}).item<std::int64_t>();
  if (entry.steps < 1) {
    engine::fail("load_state_dict", "'{}' must be positive, but is {}", step_key, entry.steps);
  }
  const NoGrad no_grad;
  entry.state = new_state(entry.parameter);
  for (std::size_t i = 0; i < state_names_.size(); ++i) {
    copy_(entry.state[i], take(unread, key_of(position, state_names_[i]), entry.parameter.shape()));
  }
  return entry;
}

}  // namespace stepscope::optim
