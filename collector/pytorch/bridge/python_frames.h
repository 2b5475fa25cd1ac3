// The calling thread's own Python frames. They stand still while it runs an operator, so they can
// be read without the GIL, which PyTorch has released by then. Python's headers are not needed: the
// sampler's table says where everything lies.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stepscope::bridge {

struct PythonFrame;

// A point in the code. An address can pass to other code, so the file and first line confirm it.
struct PythonPosition {
  const void* code = nullptr;  // Null for a frame of the interpreter's own.
  const void* file = nullptr;
  std::int32_t first_line = 0;
  std::int32_t offset = 0;
};

// Call it before the rest, with sys.hexversion. False if this Python is not known.
bool know_python(std::uint64_t version);

// These two give null where there is no more Python.
const PythonFrame* python_innermost_frame();
const PythonFrame* python_caller_of(const PythonFrame* frame);

PythonPosition python_position_of(const PythonFrame* frame);
// Cheaper, since it does not read the code.
bool python_frame_runs(const PythonFrame* frame, const void* code);
// Null if it has none. Only for a frame with code.
const void* python_first_argument(const PythonFrame* frame);

std::uint32_t python_line_at(const PythonPosition& position);
// Empty if it cannot be read.
std::string python_file_at(const PythonPosition& position);

// Takes the GIL, and calls `function` with a tuple of each. Returns false if that answers False.
// What a signal handler raises meanwhile is raised again in the program, once Python goes on there.
bool python_ask(const void* function, const std::vector<const void*>& first,
                const std::vector<const void*>& second);

}  // namespace stepscope::bridge
