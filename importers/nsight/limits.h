// Bounds on what an Nsight Systems export may ask of us. docs/inputs/nsight.md lists them.
#pragma once

#include <cstddef>

namespace stepscope::importers::nsight {

constexpr std::size_t max_processes = 4096;
constexpr std::size_t max_threads = 65536;
constexpr std::size_t max_devices = 8192;  // Each process's use of a GPU counts as one.
constexpr int max_value_bytes = 64 << 20;

// A longer name is shortened, not refused.
constexpr std::size_t max_name_bytes = std::size_t{64} << 10;  // Of a kernel or a range.
constexpr std::size_t max_word_bytes = 256;                    // Of anything else.

// What one table may yield for each byte of the file. More means pages that are used twice, or a
// large default value.
constexpr std::size_t max_yield = 2;

}  // namespace stepscope::importers::nsight
