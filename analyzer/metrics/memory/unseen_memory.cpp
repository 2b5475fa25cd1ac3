// What a step would hold that the trace does not show: it began too late, or ended too soon.
#include <algorithm>
#include <map>
#include <numeric>

#include "analyzer/metrics/memory/memory_step.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;

constexpr double moments_of_adam = 2;
constexpr std::int64_t most_layers = 256;

// Each layer has weights of the same sizes, so their number divides the count of every such size.
std::int64_t layers_by_weights(const MemoryStep& step) {
  std::map<double, std::int64_t> counts;
  for (const Tensor& tensor : step.tensors) {
    if (tensor.category == Category::parameter && tensor.freed == step.end())
      ++counts[tensor.bytes];
  }
  const double all_bytes = step.peak_of(Category::parameter);
  std::int64_t layers = 0;
  for (const auto& [bytes, count] : counts) {
    if (count > 2 && bytes * static_cast<double>(count) >= 0.05 * all_bytes)
      layers = std::gcd(layers, count);
  }
  return std::min(layers, most_layers);
}

// Appends ticks to a step. What is live at its end stays so.
class Sequel {
 public:
  explicit Sequel(MemoryStep& step) : step_{step}, old_end_{step.end()} {
    for (Tensor& tensor : step.tensors) {
      if (tensor.freed == old_end_) tensor.freed = open;
    }
  }

  Tick tick(Pass pass) {
    step_.passes.back() = pass;
    step_.passes.push_back(Pass::none);
    return step_.end() - 1;
  }

  // The layers that the pass did not reach keep what the last whole one kept.
  void repeat(const std::vector<Stretch>& layers, std::int64_t all_layers) {
    std::vector<Tensor> kept;
    for (const Tensor* tensor : step_.made_in(layers.front())) {
      if (tensor->freed == open) kept.push_back(*tensor);
    }
    double begun_bytes = 0;
    for (const Tensor* tensor : step_.made_in({layers.back().end, old_end_})) {
      // The loss comes after all layers.
      if (tensor->family == Family::logits) return;
      if (tensor->freed == open) begun_bytes += tensor->bytes;
    }
    for (std::int64_t layer = std::ssize(layers); layer < all_layers; ++layer) {
      for (Tensor tensor : kept) {
        if ((begun_bytes -= tensor.bytes) >= 0) continue;
        tensor.made = tick(Pass::forward);
        tensor.module = {};
        step_.tensors.push_back(tensor);
      }
    }
  }

  // A model that begins with a vocabulary usually ends with a loss over it.
  void add_loss() {
    if (std::ranges::count(step_.tensors, Family::logits, &Tensor::family) > 0) return;
    Tensor probabilities{.bytes = step_.logits_bytes,
                         .made = tick(Pass::forward),
                         .freed = open,
                         .is_per_sample = true};
    probabilities.traits.add(Trait::loss);
    step_.tensors.push_back(probabilities);
  }

  // Backward holds two derivatives of the largest tensor at once, and releases all in reverse.
  void differentiate(double gradient_bytes) {
    std::vector<Tensor*> saved = step_.made_in({1, step_.end()});
    std::erase_if(saved,
                  [](const Tensor* each) { return each->freed != open || !each->is_per_sample; });
    if (saved.empty()) return;
    const Tensor* largest = std::ranges::max(saved | std::views::reverse, {}, &Tensor::bytes);
    std::vector<Tensor> more;
    for (Tensor* tensor : saved | std::views::reverse) {
      if (tensor == largest && step_.pass_of(*tensor) == Pass::forward) {
        Tensor derivative = *tensor;
        derivative.category = Category::autograd_detail;
        derivative.made = tick(Pass::backward);
        derivative.freed = derivative.made + 1;
        more.insert(more.end(), 2, derivative);
      }
      tensor->freed = tick(Pass::backward);
      more.push_back({.bytes = gradient_bytes / static_cast<double>(saved.size()),
                      .made = tensor->freed,
                      .freed = open,
                      .category = Category::gradient});
    }
    step_.add(more);
  }

  void finish() {
    for (Tensor& tensor : step_.tensors) tensor.freed = std::min(tensor.freed, step_.end());
  }

 private:
  static constexpr Tick open = std::numeric_limits<Tick>::max();

  MemoryStep& step_;
  Tick old_end_;
};

double bytes_at(const MemoryStep& step, Tick tick, Category category) {
  return step.levels([&](const Tensor& each) { return each.category == category; })[tick];
}

}  // namespace

void complete_step(MemoryStep& step, double limit_bytes) {
  const Tick failure = step.end() - 1;
  const Pass pass = step.passes[failure];
  if (pass == Pass::none) return;
  Tensor& request = step.tensors.back();
  if (pass == Pass::forward) request.category = Category::activation;
  if (pass == Pass::update) request.category = Category::temporary;

  // Which weights are trained, and by what, is not known before the first update. All of them with
  // Adam is the usual case, unless they could never fit.
  const double weights = bytes_at(step, failure, Category::parameter);
  const double gradients = bytes_at(step, failure, Category::gradient);
  const double state = bytes_at(step, failure, Category::optimizer_state);
  double trained = (2 + moments_of_adam) * weights < 0.8 * limit_bytes ? weights : 0;
  if (state > 0) trained = std::min(weights, state);
  if (pass == Pass::update) trained = gradients;
  const bool lacks_state =
      pass == Pass::update ? step.traits.has(Trait::adam) && !step.traits.has(Trait::small_state)
                           : state == 0;
  const std::vector<Stretch> layers = pass == Pass::forward
                                          ? repeated_layers(step, step.stretches_of(pass).back())
                                          : std::vector<Stretch>{};
  const std::int64_t all_layers = layers_by_weights(step);

  Sequel sequel{step};
  if (!layers.empty()) sequel.repeat(layers, all_layers);
  if (pass == Pass::forward) sequel.add_loss();
  if (pass != Pass::update) sequel.differentiate(std::max(trained - gradients, 0.0));
  sequel.finish();
  if (!lacks_state) return;
  step.add({{.bytes = std::max(moments_of_adam * trained - state, 0.0),
             .freed = step.end(),
             .category = pass == Pass::update ? Category::optimizer_state : Category::unknown}});
}

void settle_state(MemoryStep& step) {
  const double state = bytes_at(step, step.end() - 1, Category::optimizer_state);
  const auto is_state = [](const Tensor& each) {
    return each.category == Category::optimizer_state;
  };
  if (std::ranges::any_of(step.tensors,
                          [&](const Tensor& each) { return is_state(each) && each.made > 0; }) &&
      bytes_at(step, 0, Category::optimizer_state) < 0.95 * state) {
    for (Tensor& tensor : step.tensors | std::views::filter(is_state)) {
      tensor.made = 0;
      if (tensor.freed < step.end()) tensor.freed = 0;
    }
    step.add({});
  }
  if (state > 0 || !step.traits.has(Trait::adam) || step.traits.has(Trait::small_state)) return;

  const double gradients = step.peak_of(Category::gradient);
  const double old = std::ranges::min(
      step.levels([](const Tensor& each) { return each.category == Category::unknown; }));
  const double weights = step.peak_of(Category::parameter) > 0 ? 0 : gradients;
  const double moments = moments_of_adam * gradients;
  if (old < 0.95 * (weights + moments)) return;
  step.add({{.bytes = moments, .freed = step.end(), .category = Category::optimizer_state},
            {.bytes = -moments, .freed = step.end()}});
}

}  // namespace stepscope::analyzer
