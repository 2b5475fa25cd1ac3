// Turns the status of a call into an exception.
#pragma once

#include <driver_types.h>

#include <string_view>

namespace stepscope::engine::cuda {

// Throws std::runtime_error: "CALL failed: REASON".
[[noreturn]] void throw_failure(std::string_view call, std::string_view reason);

void check(cudaError_t status, std::string_view call);

}  // namespace stepscope::engine::cuda
