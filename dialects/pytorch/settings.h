// What the settings of a recording say about its arithmetic.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "trace/model/process_facts.h"

namespace stepscope::inline dialects::pytorch {

inline std::optional<std::string_view> setting_of(const trace::ProcessFacts& facts,
                                                  std::string_view name) {
  const auto found = std::ranges::find(facts.settings, name, &trace::ProcessSetting::name);
  if (found == facts.settings.end()) return std::nullopt;
  return found->value;
}

inline bool is_deterministic(const trace::ProcessFacts& facts) {
  return setting_of(facts, "deterministic_algorithms") == "on" ||
         setting_of(facts, "cudnn.deterministic") == "on";
}

// Then torch.compile writes scalar code for a CPU, which is often slower than no compiler.
inline bool hides_vector_library(const trace::ProcessFacts& facts) {
  return contains(setting_of(facts, "cpu_features").value_or(""), "private_sleef");
}

// How many times as fast a CPU runs large ones in bf16 as in f32.
struct Bf16Gain {
  double matmul = 1;
  double convolution = 1;
  bool is_measured = true;
};

// Empty if the trace does not name the CPU's features.
inline std::optional<Bf16Gain> cpu_bf16_gain(const trace::ProcessFacts& facts) {
  const auto features = setting_of(facts, "cpu_features");
  if (!features) return std::nullopt;
  if (contains(*features, "amx_bf16")) return Bf16Gain{4, 3, false};
  // Intel's cores issue that instruction too slowly to gain much from it.
  if (!contains(*features, "avx512_bf16") || !contains(*features, "AuthenticAMD"))
    return Bf16Gain{};
  // On AMD's cores, MKL multiplies f32 at half the rate that oneDNN reaches.
  return Bf16Gain{contains(*features, "MKL") ? 4.4 : 2.2, 1.9};
}

}  // namespace stepscope::inline dialects::pytorch
