#pragma once

#include <string_view>

namespace stepscope::viewer {

// For ImPlot's formatters, which fill a buffer.
inline int write_label(std::string_view label, char* buffer, int size) {
  const std::size_t length = label.copy(buffer, size - 1);
  buffer[length] = '\0';
  return static_cast<int>(length);
}

}  // namespace stepscope::viewer
