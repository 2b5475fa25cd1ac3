// What the Python stack of a thread says of why no step ends. A stack has one
// "file(line): function" a line, innermost first.
#pragma once

#include <optional>
#include <string_view>

#include "trace/model/vocabulary.h"

namespace stepscope::recorder {

// In a source's metadata: one "FIRST LAST FILE" a line, from stepscope/_loops.py.
constexpr const char* training_loops_key = "training_loops";

// The frames that a training loop has called. Nothing if the thread is in none of these loops.
std::optional<std::string_view> frames_inside(std::string_view loops, std::string_view stack);

// An evaluation or a checkpoint, by the names of the functions.
trace::Role pause_named_in(std::string_view stack);

bool is_in_debugger(std::string_view stack);
bool is_in_collective(std::string_view stack);
bool waits_for_thread(std::string_view stack);

}  // namespace stepscope::recorder
