// Bounds on what a log may ask of us. docs/inputs/compile-logs.md lists them.
#pragma once

#include <cstddef>

namespace stepscope::importers::compile_log {

constexpr std::size_t max_line_bytes = std::size_t{64} << 20;
// These two hold only for compressed or piped text, whose size nobody has seen. A plain file may
// have its one warning after any amount of other output.
constexpr std::size_t max_bytes_without_message = std::size_t{1} << 30;
constexpr std::size_t max_lines_without_message = std::size_t{16} << 20;
// A name, a path or a cause is cut to this.
constexpr std::size_t max_text_bytes = 2048;

}  // namespace stepscope::importers::compile_log
