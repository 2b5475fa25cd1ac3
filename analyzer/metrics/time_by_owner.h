// The steady time of a rank by phase, by module and by place in the user's code.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "analyzer/link/attribution.h"

namespace stepscope::analyzer {

class LinkedRank;

struct WorkTime {
  std::int64_t host_ns = 0;  // Of the training loop, with its waits.
  std::int64_t gpu_ns = 0;   // The sum of the kernels, copies and memsets that it launched.

  WorkTime& operator+=(const WorkTime& more) {
    host_ns += more.host_ns;
    gpu_ns += more.gpu_ns;
    return *this;
  }
  bool operator==(const WorkTime&) const = default;
};

struct ModuleTime {
  std::string path;
  std::string parent;  // Empty for an outermost one.
  WorkTime own;
  WorkTime total;     // With the modules inside it.
  WorkTime backward;  // The part of the total in the backward pass.
  std::string type;   // Its class, if its name is only a number and the trace tells.
};

struct LineTime {
  std::string file;
  std::uint32_t line = 0;
  std::string function;  // If the line is only where this function begins.
  std::string location;  // All three, for people.
  WorkTime own;
};

// Time outside any span, in code that the trace knows only by the lines around it.
struct GapTime {
  std::string location;  // "train.py:41-43", or only the line before it.
  std::int64_t host_ns = 0;
};

// Modules and lines are in order of their own time, on the GPU if there is one.
struct TimeByOwner {
  bool has_host = false;
  bool has_gpu = false;
  std::array<WorkTime, trace::count_of<Phase>> phases;
  // Those that nothing in the trace marks. Their time, if they had any, is part of `other`.
  std::array<bool, trace::count_of<Phase>> is_unmarked{};
  std::vector<ModuleTime> modules;
  std::vector<LineTime> lines;
  std::vector<GapTime> gaps;
};

TimeByOwner time_by_owner(const LinkedRank& rank);

}  // namespace stepscope::analyzer
