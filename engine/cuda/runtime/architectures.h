// Which GPUs can run the kernels of a build.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace stepscope::engine::cuda {

enum class Fit : std::uint8_t {
  machine_code,
  compiled_by_driver,  // From the PTX of the last architecture of the list.
  none,
};

// Machine code runs on later GPUs of its own major version, and PTX on all later ones.
constexpr Fit fit_of(int capability, std::span<const int> built) {
  const auto runs = [=](int each) { return each / 10 == capability / 10 && each <= capability; };
  if (std::ranges::any_of(built, runs)) return Fit::machine_code;
  return built.back() <= capability ? Fit::compiled_by_driver : Fit::none;
}

}  // namespace stepscope::engine::cuda
