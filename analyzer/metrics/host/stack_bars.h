// Sampled stacks as nested bars on a time axis, for the viewer, the HTML page and exports.
//
// A frame's bar lasts while one sample after another has it. Folded samples do not tell when each
// stack ran, so those that share a stretch stand side by side in it, as in a flame graph.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/link/host/stacks.h"

namespace stepscope::analyzer {

struct StackBar {
  std::int64_t end_ns() const { return start_ns + duration_ns; }
  // A thread's first row has its state, with the line that it was on. Its frames follow.
  bool is_state() const { return depth == 0; }

  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  trace::ThreadId thread{};
  StackIndex frame = no_stack;
  std::uint16_t depth = 0;
  trace::ThreadState state = trace::ThreadState::unknown;  // These two are of the first row.
  bool is_collecting = false;
  bool is_folded = false;  // Its length is right, but not its place.
};

enum class ShownFrames : std::uint8_t {
  all,
  // The user's and a trainer's, then the first few that those call, and the innermost.
  telling,
};

// Of the samples that reach into that time. Each thread's are together and in order of their
// start, and a bar comes before those inside it.
std::vector<StackBar> stack_bars(const Stacks& stacks, ShownFrames shown,
                                 const Interval& time = all_time);

std::string_view words_for(trace::ThreadState state);  // "waiting for a core"
// "decode  data.py:41"
std::string brief_name(std::string_view function, std::string_view file, std::uint32_t line);
// That of its frame. In the first row, "running: " or the like comes before it.
std::string brief_name(const StackBar& bar, const Stacks& stacks);

}  // namespace stepscope::analyzer
