#pragma once

#include <span>
#include <string>
#include <string_view>

namespace stepscope::analyzer {

// "there is no rule 'fp32matmul'; did you mean 'fp32-matmul'?", or with all of them if none is
// near.
std::string unknown_name(std::string_view what, std::string_view name,
                         std::span<const std::string_view> known);

}  // namespace stepscope::analyzer
