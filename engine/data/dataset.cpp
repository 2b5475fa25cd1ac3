#include <stepscope/creation.hpp>
#include <stepscope/data/dataset.hpp>
#include <stepscope/ops/indexing.hpp>

#include <vector>

#include "engine/core/errors.h"
#include "engine/data/batch_maker.h"

namespace stepscope::data {
namespace {

std::string describe(const Tensor& tensor) {
  if (!tensor.defined()) return "undefined";
  return std::string{to_string(tensor.dtype())} + to_string(tensor.shape());
}

bool are_alike(const Tensor& left, const Tensor& right) {
  if (!left.defined() || !right.defined()) return left.defined() == right.defined();
  return left.shape() == right.shape() && left.dtype() == right.dtype();
}

// `stack` could not say which examples differ.
Tensor stack_examples(const char* field, const std::vector<Tensor>& tensors,
                      std::span<const std::int64_t> indices) {
  for (std::size_t i = 1; i < tensors.size(); ++i) {
    if (are_alike(tensors[0], tensors[i])) continue;
    engine::fail("get_batch", "the {} of example {} is {}, but that of example {} is {}", field,
                 indices[0], describe(tensors[0]), indices[i], describe(tensors[i]));
  }
  return !tensors.empty() && tensors[0].defined() ? stack(tensors) : Tensor{};
}

}  // namespace

Batch Dataset::get_batch(std::span<const std::int64_t> indices) const {
  std::vector<Tensor> inputs;
  std::vector<Tensor> targets;
  for (const std::int64_t index : indices) {
    auto [input, target] = fetch_example(*this, index);
    inputs.push_back(std::move(input));
    targets.push_back(std::move(target));
  }
  return {stack_examples("input", inputs, indices), stack_examples("target", targets, indices)};
}

TensorDataset::TensorDataset(Tensor inputs, Tensor targets)
    : inputs_{std::move(inputs)}, targets_{std::move(targets)} {
  const auto has_rows = [](const Tensor& tensor) { return tensor.defined() && tensor.ndim() > 0; };
  if (!has_rows(inputs_) ||
      (targets_.defined() && (!has_rows(targets_) || targets_.size(0) != inputs_.size(0)))) {
    engine::fail("TensorDataset", "inputs and targets need a row an example, but are {} and {}",
                 describe(inputs_), describe(targets_));
  }
  inputs_.declare_role(MemoryRole::input);
  if (targets_.defined()) targets_.declare_role(MemoryRole::input);
}

Example TensorDataset::get(std::int64_t index) const {
  return {inputs_[index], targets_.defined() ? targets_[index] : Tensor{}};
}

Batch TensorDataset::get_batch(std::span<const std::int64_t> indices) const {
  const Tensor rows = tensor(indices);
  return {index_select(inputs_, 0, rows),
          targets_.defined() ? index_select(targets_, 0, rows) : Tensor{}};
}

}  // namespace stepscope::data
