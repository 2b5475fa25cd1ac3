#pragma once

#include <compare>
#include <cstdint>

#include "base/intervals.h"

namespace stepscope::viewer {

enum class EventType : std::uint8_t { span, gpu, step, compile, stack };

// Anything that has a bar on the timeline.
struct EventRef {
  std::size_t rank = 0;  // Its place among the ranks.
  EventType type = EventType::span;
  std::uint32_t index = 0;  // Among that rank's events of the type.

  auto operator<=>(const EventRef&) const = default;
};

enum class Direction : std::uint8_t { previous, next };

}  // namespace stepscope::viewer
