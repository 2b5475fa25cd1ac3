// Bounds on what a memory timeline may ask of us. docs/inputs/memory.md lists them.
#pragma once

#include <cstddef>

namespace stepscope::importers::memory_timeline {

// The plain form lists all its times first, so they must be held.
constexpr std::size_t max_list_length = std::size_t{1} << 24;
constexpr std::size_t max_bytes_without_number = std::size_t{16} << 20;

}  // namespace stepscope::importers::memory_timeline
