#pragma once

#include <span>
#include <string>
#include <string_view>

#include "collector/sampler/interpreter.h"

namespace stepscope::sampler {

// Writes one "file(line): function" a line, innermost first, as a trace has it. The middle of a
// very deep stack is left out. So are the frames of stepscope's own package, which lies in
// `own_folder`, unless the thread is doing stepscope's work: then such a frame is the innermost.
void write_stack(std::span<const Frame> frames, std::string_view own_folder, std::string& text);

// Whether the thread is in Python code such as the garbage collector calls.
bool is_called_by_collector(std::span<const Frame> frames);

// The function that a thread was started with.
std::string name_of_thread(std::span<const Frame> frames);

}  // namespace stepscope::sampler
