// What the Python code of a rank was doing, whether it was sampled or traced.
//
// All stacks form one tree, so a stack is one number and its callers are found by walking up. A
// recording's samples each stand for the time until the next. A profiler's frames become samples
// too: one for each stretch in which a frame was the innermost, so those are exact.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/intervals.h"
#include "trace/model/events.h"

namespace stepscope::analyzer {

// A position in Stacks::frames. It stands for that frame with all of its callers.
using StackIndex = std::uint32_t;
constexpr StackIndex no_stack = 0;

struct Frame {
  std::string_view function;
  std::string_view file;         // Empty for a built-in function.
  std::uint32_t line = 0;        // In a profiler's frames, only where the function begins.
  StackIndex caller = no_stack;  // Always an earlier one.
  StackIndex users = no_stack;   // Itself or its nearest caller that is in the user's own code.
  // The same, but where a line of the user's starts a trainer and so stands for everything, the
  // trainer's own frames count too.
  StackIndex owner = no_stack;
  bool is_machinery =
      false;             // Below its owner, it is in the framework's modules, autograd or such.
  bool is_ours = false;  // It is in the recorder's hooks.
};

struct Sample {
  // Folded samples tell how much time a stack took in their stretch, but not when.
  bool is_folded() const { return weight_ns < time.duration_ns(); }
  // How much of its weight lies in that time.
  std::int64_t weight_in(const Interval& other) const;
  std::int64_t weight_in(const Coverage& other) const;

  Interval time;  // The stack was read at its start.
  std::int64_t weight_ns = 0;
  std::int64_t count = 0;  // Of readings; 0 for a stretch of a profiler's frame.
  std::int64_t growth_bytes = 0;
  trace::ThreadId thread{};
  StackIndex stack = no_stack;
  trace::ThreadState state = trace::ThreadState::unknown;
  bool holds_gil = false;
  bool is_collecting = false;
};

struct Stacks {
  bool empty() const { return samples.empty(); }
  // The samples of any thread that began in that time.
  std::span<const Sample> samples_in(const Interval& time) const;
  // "train.py:88", or "train.py:80 (function step)" where only the function is known.
  std::string place_of(StackIndex frame) const;
  // The same for the innermost frame in the user's code. Empty if there is none.
  std::string user_location(StackIndex stack) const { return place_of(frames[stack].users); }

  std::vector<Frame> frames{1};  // That of no_stack is empty.
  std::vector<Sample> samples;   // By start.
  bool is_sampled = false;       // Otherwise they come from a profiler's frames.
};

}  // namespace stepscope::analyzer
