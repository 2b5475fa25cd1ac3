// What NVTX keeps for each thread: a stack of ranges for each domain, and a name.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "collector/nvtx/names.h"

namespace stepscope::nvtx {

std::vector<stepscope_range>& this_thread_stack(const Domain& domain);

// The probe names only the calling thread, so another one takes its name at its next range.
void name_thread(std::uint32_t id, std::string_view name);
void take_thread_name();

}  // namespace stepscope::nvtx
