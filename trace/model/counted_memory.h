// How a trace shows the blocks that a job only counted, in steps without detail.
#pragma once

#include <cstdint>

#include "trace/model/events.h"

namespace stepscope::trace {

// One block stands for all counted ones of a category. Its address is among these, which no
// allocator hands out.
constexpr std::int64_t first_counted_address = std::int64_t{1} << 52;
constexpr std::int64_t counted_addresses = 1 << 8;
// No counted block is larger.
constexpr std::int64_t most_counted_bytes = std::int64_t{64} << 20;

constexpr bool is_of_counted_blocks(const MemoryEvent& event) {
  return event.address >= first_counted_address &&
         event.address < first_counted_address + counted_addresses;
}

// A `reserve` event that has a total says that all events up to it have been written. The recorder
// puts one into the last nanosecond of some steps without detail.
constexpr bool marks_exact_level(const MemoryEvent& event) {
  return event.action == MemoryAction::reserve && event.total_bytes != absent;
}

}  // namespace stepscope::trace
