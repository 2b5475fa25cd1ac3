// The optimizers of torch.optim, and which of them have a fused form.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace stepscope::inline dialects::pytorch {

// A fused form passes over memory once. A foreach form only saves calls, and only on a GPU.
struct Algorithm {
  std::string_view name;
  int states = 0;  // Tensors that it keeps for each parameter.
  bool fuses_on_cpu = false;
  bool fuses_on_gpu = false;

  bool fuses(bool is_on_gpu) const { return is_on_gpu ? fuses_on_gpu : fuses_on_cpu; }
};

inline constexpr auto algorithms = std::to_array<Algorithm>({
    {"SGD", 1, true, true},
    {"Adam", 2, true, true},
    {"AdamW", 2, true, true},
    {"Adagrad", 1, true, false},
    {"Adadelta"},
    {"Adafactor"},
    {"Adamax"},
    {"ASGD"},
    {"NAdam"},
    {"RAdam"},
    {"RMSprop"},
    {"Rprop"},
});

// By the name of its step, such as "Adam.step" or "Optimizer.step#Adam.step".
inline const Algorithm* algorithm_of(std::string_view step) {
  step.remove_prefix(step.find('#') + 1);
  const auto* const found =
      std::ranges::find(algorithms, step.substr(0, step.find('.')), &Algorithm::name);
  return found == algorithms.end() ? nullptr : found;
}

}  // namespace stepscope::inline dialects::pytorch
