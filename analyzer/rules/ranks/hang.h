// The rule `hang` is the one that fails a gate unasked, and that judges a flight record.
#pragma once

#include <string_view>

namespace stepscope::analyzer {

constexpr std::string_view hang_rule_name = "hang";

}  // namespace stepscope::analyzer
