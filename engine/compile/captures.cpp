#include "engine/compile/captures.h"

#include <algorithm>

#include "engine/core/tensor_impl.h"

namespace stepscope::engine {
namespace {

constexpr const char* tensor_guard_name = "captured tensor";

std::string mode_name(bool training) { return training ? "train" : "eval"; }

}  // namespace

void Captures::add(const Tensor& tensor) {
  tensor.impl().is_captured = true;
  tensors_.push_back({tensor.handle(), TensorGuard{tensor}, tensor.impl().replacements});
}

void Captures::add(const std::shared_ptr<const bool>& training) {
  modes_.push_back({training, *training});
}

bool Captures::seal() {
  // These belonged to modules that the function made for itself.
  std::erase_if(modes_, [](const TrainingMode& mode) { return mode.flag.expired(); });
  return std::ranges::none_of(tensors_, [](const auto& tensor) { return tensor.impl.expired(); });
}

Tensors Captures::tensors() const {
  Tensors alive;
  for (const CapturedTensor& captured : tensors_) {
    if (auto impl = captured.impl.lock()) alive.emplace_back(std::move(impl));
  }
  return alive;
}

Captures::State Captures::check(Tensors& tensors, Mismatch* why) const {
  State state = structure_version_ == structure_version ? State::valid : State::doubtful;
  for (const TrainingMode& mode : modes_) {
    const std::shared_ptr<const bool> flag = mode.flag.lock();
    if (!flag) {
      state = State::doubtful;
    } else if (*flag != mode.value) {
      if (why) {
        *why = {STEPSCOPE_GUARD_GLOBAL_STATE, "module mode", mode_name(mode.value),
                mode_name(*flag)};
      }
      return State::changed;
    }
  }
  tensors.clear();
  tensors.reserve(tensors_.size());
  for (const CapturedTensor& captured : tensors_) {
    const Tensor& tensor = tensors.emplace_back(captured.impl.lock());
    if (!tensor.defined() || tensor.impl().replacements != captured.replacements) {
      state = State::doubtful;
    } else if (!captured.guard.accepts(TensorGuard{tensor}, {}, why)) {
      if (why) why->guard.insert(0, tensor_guard_name);
      return State::changed;
    }
  }
  return state;
}

std::optional<Mismatch> Captures::replacement_in(const Captures& newer) const {
  for (std::size_t index = 0; index < std::min(tensors_.size(), newer.tensors_.size()); ++index) {
    const CapturedTensor& old = tensors_[index];
    const CapturedTensor& now = newer.tensors_[index];
    if (old.impl.lock() == now.impl.lock()) continue;
    const auto describe = [](const TensorGuard& guard) {
      return std::string{to_string(guard.dtype)} + to_string(guard.shape);
    };
    return Mismatch{STEPSCOPE_GUARD_IDENTITY, tensor_guard_name, describe(old.guard),
                    "another " + describe(now.guard)};
  }
  return std::nullopt;
}

}  // namespace stepscope::engine
