// The bridge's reader of frames without PyTorch, so that it can be tried in every Python.
#include <string>

#include "collector/pytorch/bridge/python_frames.h"

namespace bridge = stepscope::bridge;

// One "FILE LINE FIRST_ARGUMENT" for each frame of the caller.
extern "C" [[gnu::visibility("default")]] const char* describe_frames(std::uint64_t version) {
  static std::string text;
  text.clear();
  if (!bridge::know_python(version)) return "";
  for (const auto* frame = bridge::python_innermost_frame(); frame != nullptr;
       frame = bridge::python_caller_of(frame)) {
    const bridge::PythonPosition position = bridge::python_position_of(frame);
    if (position.code == nullptr) continue;
    const auto argument = reinterpret_cast<std::uintptr_t>(bridge::python_first_argument(frame));
    text += bridge::python_file_at(position) + ' ' +
            std::to_string(bridge::python_line_at(position)) + ' ' + std::to_string(argument) +
            '\n';
  }
  return text.c_str();
}
