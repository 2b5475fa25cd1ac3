#include <stepscope/creation.hpp>
#include <stepscope/nn/prune.hpp>
#include <stepscope/probe.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <unordered_set>

#include "engine/core/errors.h"
#include "engine/nn/pruning_mask.h"

namespace stepscope::nn::prune {
namespace {

// The magnitude that stands for a weight which is pruned already.
constexpr float gone = -1;

std::vector<float> magnitudes_of(const Tensor& parameter) {
  std::vector<float> magnitudes = parameter.to_vector();
  for (float& value : magnitudes) {
    value = std::isnan(value) ? std::numeric_limits<float>::infinity() : std::abs(value);
  }
  if (!is_pruned(parameter)) return magnitudes;
  const auto kept = engine::pruning_mask_of(parameter).to_vector<std::uint8_t>();
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (kept[i] == 0) magnitudes[i] = gone;
  }
  return magnitudes;
}

// All weights below `threshold` go, and the first `ties` that equal it, so that the count is exact.
struct Cut {
  float threshold = 0;
  std::int64_t ties = 0;

  bool takes(float magnitude) {
    return magnitude < threshold || (magnitude == threshold && ties-- > 0);
  }
};

Cut find_cut(const std::vector<std::vector<float>>& magnitudes, double amount) {
  std::vector<float> left;
  for (const auto& part : magnitudes) left.insert(left.end(), part.begin(), part.end());
  std::erase(left, gone);
  const std::int64_t count = std::llrint(amount * static_cast<double>(left.size()));
  if (count == 0) return {};
  const auto last = left.begin() + count - 1;
  std::ranges::nth_element(left, last);
  return {.threshold = *last, .ties = std::count(left.begin(), last + 1, *last)};
}

void check(const char* operation, const std::vector<Tensor>& parameters, double amount) {
  const bool is_share = amount >= 0 && amount <= 1;
  if (!is_share) engine::fail(operation, "the amount must be in [0, 1], but is {}", amount);
  std::unordered_set<const void*> seen;
  for (const Tensor& parameter : parameters) {
    const std::size_t position = seen.size();
    if (!parameter.defined() || !parameter.is_leaf() || !is_floating(parameter.dtype())) {
      engine::fail(operation, "parameter {} is not a floating-point leaf", position);
    }
    if (!seen.insert(&parameter.impl()).second) {
      engine::fail(operation, "parameter {} is listed twice", position);
    }
  }
}

void prune_smallest(const char* operation, const std::vector<Tensor>& parameters, double amount) {
  check(operation, parameters, amount);
  const Scope span{operation};
  std::vector<std::vector<float>> magnitudes(parameters.size());
  std::ranges::transform(parameters, magnitudes.begin(), magnitudes_of);
  Cut cut = find_cut(magnitudes, amount);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    std::vector<std::uint8_t> kept;
    kept.reserve(magnitudes[i].size());
    for (const float magnitude : magnitudes[i]) kept.push_back(cut.takes(magnitude) ? 0 : 1);
    engine::set_pruning_mask(parameters[i], tensor(kept, parameters[i].shape()));
  }
}

}  // namespace

std::vector<Tensor> weights_of(const ModuleBase& module) {
  std::vector<Tensor> weights = module.parameters();
  std::erase_if(weights, [](const Tensor& parameter) { return parameter.ndim() < 2; });
  return weights;
}

void l1_unstructured(const Tensor& parameter, double amount) {
  prune_smallest("l1_unstructured", {parameter}, amount);
}

void global_unstructured(const std::vector<Tensor>& parameters, double amount) {
  prune_smallest("global_unstructured", parameters, amount);
}

bool is_pruned(const Tensor& parameter) { return engine::pruning_mask_of(parameter).defined(); }

bool is_pruned(const ModuleBase& module) {
  return std::ranges::any_of(module.parameters(),
                             [](const Tensor& parameter) { return is_pruned(parameter); });
}

void remove(const Tensor& parameter) { engine::set_pruning_mask(parameter, {}); }

void remove(const ModuleBase& module) {
  for (const Tensor& parameter : module.parameters()) remove(parameter);
}

}  // namespace stepscope::nn::prune
