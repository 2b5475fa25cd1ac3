// Loads the CUDA plug-in when a GPU is first asked for.
#pragma once

#include <stepscope/device.hpp>

#include <optional>
#include <string>
#include <string_view>

#include "engine/gpu/runtime.h"

namespace stepscope::engine::gpu {

// One clause, or nothing if there is a GPU.
const std::string& why_unavailable();
// Only once why_unavailable or expect_available has found a GPU.
Runtime& runtime();

// Throws std::runtime_error with the reason. Errors start with `operation`, or else with the name
// of the running operator.
void expect_available(Device device, std::string_view operation = {});
// The first GPU that passed that check. Asking loads nothing.
std::optional<int> first_device_in_use();

[[noreturn]] void rethrow_named(std::string_view operation);

// The plug-in does not know who calls it, so this puts that before the message of its errors.
template <class Work>
decltype(auto) naming_errors(std::string_view operation, const Work& work) {
  try {
    return work();
  } catch (...) {
    rethrow_named(operation);
  }
}

}  // namespace stepscope::engine::gpu
