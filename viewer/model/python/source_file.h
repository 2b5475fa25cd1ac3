// A file of source code, as it is on this machine now. A trace holds no such text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stepscope::viewer {

struct SourceFile {
  std::vector<std::string> lines;  // Safe to draw. None if it cannot be read.
  bool is_newer = false;           // Than the trace, so its lines may have moved.
};

// The name comes from a trace, so only an ordinary Python file of a modest size is opened.
SourceFile read_source_file(std::string_view name, std::optional<std::int64_t> trace_unix_ns);

}  // namespace stepscope::viewer
