// Bounds on what a snapshot may ask of us. docs/inputs/memory.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stepscope::importers::snapshot {

constexpr std::int64_t max_devices = 256;
constexpr std::size_t max_name_bytes = 1024;  // Of a file, a function or a range. More is cut.

}  // namespace stepscope::importers::snapshot
