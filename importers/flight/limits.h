// Bounds on what a flight record may ask of us. docs/inputs/flight.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stepscope::importers::flight {

constexpr std::size_t most_json_bytes = std::size_t{256} << 20;
constexpr std::ptrdiff_t most_entries = 200'000;  // The latest.
constexpr std::size_t most_groups = 4096;
constexpr std::size_t most_members = std::size_t{1} << 23;  // Of all groups together.
constexpr std::size_t longest_text = 512;
constexpr std::size_t most_frames = 48;
constexpr std::size_t most_native_frames = 512;
constexpr std::size_t most_inputs = 16;
constexpr std::size_t most_dimensions = 16;
constexpr std::int64_t largest_number = (std::int64_t{1} << 62) - 1;

// What is kept of the entries.
constexpr std::size_t most_open_calls = 256;
constexpr std::size_t most_ended_calls = 256;
constexpr std::size_t ended_calls_of_a_group = 8;

}  // namespace stepscope::importers::flight
