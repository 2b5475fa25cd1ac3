// Follows each block of a device through the history, and works out what was there before it.
#pragma once

#include <limits>

#include "importers/snapshot/contents.h"

namespace stepscope::importers::snapshot {

// A position in DeviceState::history, or one of these.
using Moment = std::int64_t;
constexpr Moment before_history = -1;
constexpr Moment never = std::numeric_limits<Moment>::max();
// The final segments differ from where the history leads, so something happened in between.
constexpr Moment after_history = never - 1;

struct Lifetime {
  const Entry* block = nullptr;  // Its allocation or, failing that, whatever tells its size.
  Moment made = before_history;
  Moment dropped = never;  // When the program let go of it.
  Moment freed = never;    // When the allocator could use it again.
  Stack stack;             // Of its allocation.
  trace::Category category = trace::Category::unknown;
};

// In order of their making. They point into `device`.
std::vector<Lifetime> find_lifetimes(const DeviceState& device, bool are_segments_whole);

}  // namespace stepscope::importers::snapshot
