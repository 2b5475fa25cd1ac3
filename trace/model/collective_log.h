// How far a process has come with its collectives, and the last few that it asked for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/model/events.h"

namespace stepscope::trace {

struct LoggedCollective {
  enum class Direction : std::uint8_t { all, send, receive };
  enum class Progress : std::uint8_t { unknown, queued, started, done };

  std::string name;   // "all_reduce"
  std::string group;  // The name of a ProcessGroup.
  Direction direction = Direction::all;
  std::int64_t peer = absent;  // Of a send or a receive, numbered in the whole job.
  // From 1, alike on all ranks. It counts a group's collectives, or else what one rank sends to
  // another in that group.
  std::int64_t sequence = absent;
  std::string inputs;          // "f32[1024]". Never a value.
  std::int64_t issued_ns = 0;  // On the source's clock.
  Progress progress = Progress::unknown;
  std::string stack;  // One "file(line): function" a line, innermost first. May be empty.

  bool operator==(const LoggedCollective&) const = default;
};

// In a group's collectives, by their sequence.
struct GroupProgress {
  std::string group;
  std::int64_t issued = 0;
  std::int64_t done = absent;

  bool operator==(const GroupProgress&) const = default;
};

struct CollectiveLog {
  std::vector<GroupProgress> groups;
  // The oldest first. Each group and each pair has its latest few here, however old they are.
  std::vector<LoggedCollective> calls;

  bool operator==(const CollectiveLog&) const = default;
};

}  // namespace stepscope::trace
