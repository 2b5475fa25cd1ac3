// Bounds on what an input may ask of us. docs/inputs/chrome.md lists them.
#pragma once

#include <cstddef>

namespace stepscope::importers {

constexpr std::size_t max_json_depth = 256;
constexpr std::size_t max_event_bytes = std::size_t{64} << 20;
constexpr std::size_t max_bytes_without_event = std::size_t{256} << 20;
constexpr std::size_t max_traces_in_a_file = 4096;

}  // namespace stepscope::importers
