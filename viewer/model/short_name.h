#pragma once

#include <string_view>

namespace stepscope::viewer {

// Without what leads up to it, for a bar that has no room: "aten::mm" is "mm", and
// "nn.Module: Linear_0" is "Linear_0".
constexpr std::string_view short_name(std::string_view name) {
  const auto drop_through = [&name](std::string_view mark, std::string_view within) {
    const std::size_t at = within.rfind(mark);
    if (at != std::string_view::npos && at + mark.size() < name.size())
      name.remove_prefix(at + mark.size());
  };
  drop_through(": ", name);
  drop_through("::", name.substr(0, name.find_first_of("<( ")));
  return name;
}

}  // namespace stepscope::viewer
