// TrueType files that are built into the program.
#pragma once

#include <string_view>

namespace stepscope::viewer {

std::string_view regular_font();
std::string_view bold_font();
std::string_view fallback_font();

}  // namespace stepscope::viewer
