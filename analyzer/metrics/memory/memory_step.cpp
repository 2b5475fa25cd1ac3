#include "analyzer/metrics/memory/memory_step.h"

#include <algorithm>
#include <tuple>

namespace stepscope::analyzer {

std::vector<Stretch> MemoryStep::stretches_of(Pass pass) const {
  std::vector<Stretch> stretches;
  for (Tick tick = 1; tick < end(); ++tick) {
    if (passes[tick] != pass) continue;
    if (passes[tick - 1] != pass) stretches.push_back({tick, tick});
    ++stretches.back().end;
  }
  return stretches;
}

std::vector<Tensor*> MemoryStep::made_in(const Stretch& stretch) {
  std::vector<Tensor*> made;
  for (auto tensor = std::ranges::lower_bound(tensors, stretch.first, {}, &Tensor::made);
       tensor != tensors.end() && tensor->made < stretch.end; ++tensor) {
    const bool is_passing = tensor->category != trace::Category::input &&
                            tensor->category != trace::Category::parameter;
    if (is_passing && tensor->bytes > 0) made.push_back(&*tensor);
  }
  return made;
}

std::vector<double> MemoryStep::levels() const {
  return levels([](const Tensor&) { return true; });
}

double MemoryStep::peak() const { return std::ranges::max(levels()); }

double MemoryStep::peak_of(trace::Category category) const {
  return std::ranges::max(levels([&](const Tensor& each) { return each.category == category; }));
}

void MemoryStep::add(const std::vector<Tensor>& more) {
  tensors.insert(tensors.end(), more.begin(), more.end());
  std::ranges::stable_sort(tensors, {}, &Tensor::made);
}

void MemoryStep::scale_batch(double factor) {
  for (Tensor& tensor : tensors) tensor.bytes *= tensor.is_per_sample ? factor : 1;
}

std::optional<double> MemoryStep::batch_factor(double limit_bytes) const {
  const std::vector<double> fixed = levels([](const Tensor& each) { return !each.is_per_sample; });
  const std::vector<double> varying = levels([](const Tensor& each) { return each.is_per_sample; });
  std::optional<double> factor;
  for (Tick tick = 0; tick < fixed.size(); ++tick) {
    if (varying[tick] < 1) continue;
    const double here = (limit_bytes - fixed[tick]) / varying[tick];
    factor = std::min(factor.value_or(here), here);
  }
  return factor && std::ranges::max(fixed) > limit_bytes ? 0 : factor;
}

// The period is the shift under which the longest run of activations equals itself.
std::vector<Stretch> repeated_layers(MemoryStep& step, const Stretch& forward) {
  constexpr int most_shifts = 64;
  std::vector<Tensor*> made = step.made_in(forward);
  std::erase_if(made,
                [](const Tensor* each) { return each->category != trace::Category::activation; });
  const auto are_alike = [&](std::size_t one, std::size_t other) {
    const auto key = [](const Tensor* each) {
      return std::tuple{each->bytes, each->maker.op, each->maker.place};
    };
    return key(made[one]) == key(made[other]);
  };
  std::size_t first = 0;
  std::size_t length = 0;
  std::size_t period = 0;
  const std::size_t probe = made.size() / 3;
  for (std::size_t shift = 1, tried = 0; probe + shift < made.size() && tried < most_shifts;
       ++shift) {
    if (!are_alike(probe, probe + shift)) continue;
    ++tried;
    for (std::size_t at = 0, run = 0; at + shift < made.size(); ++at) {
      run = are_alike(at, at + shift) ? run + 1 : 0;
      if (run >= shift && run + shift > length)
        std::tie(first, length, period) = std::tuple{at + 1 - run, run + shift, shift};
    }
  }
  std::vector<Stretch> layers;
  if (length == 0 || 2 * length < made.size()) return layers;
  for (std::size_t at = first; at + period <= first + length; at += period)
    layers.push_back(
        {made[at]->made, at + period < made.size() ? made[at + period]->made : forward.end});
  return layers;
}

}  // namespace stepscope::analyzer
