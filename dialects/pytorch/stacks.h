// What PyTorch's Python frames and module hierarchies say of the user's code.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stepscope::inline dialects::pytorch {

bool is_module_frame(std::string_view frame);
// Whether the function of a frame is a file's top level.
constexpr bool is_top_level(std::string_view function) { return function == "<module>"; }
// Whether it is a comprehension's or a lambda's.
constexpr bool is_nameless(std::string_view function) {
  return function.ends_with('>') && !is_top_level(function);
}
bool is_pytorch_file(std::string_view file);
bool is_loader_file(std::string_view file);
// The one in which a loader calls its data set.
bool is_fetch_file(std::string_view file);
// A range whose time outside operators is that of generated kernels.
bool is_compiled_region(std::string_view range);

// "Net.encoder.0" for "TOP(Net)::forward.encoder(Sequential)::forward.0(Linear)::forward".
std::string module_path(std::string_view hierarchy);

struct Location {
  std::string_view file;
  std::uint32_t line = 0;
};

// Whose code a frame runs.
enum class Code : std::uint8_t {
  library,  // Also Python's own.
  users,
  recorder,  // Our hooks.
  // The rest are PyTorch's.
  module_call,
  backward,
  optimizer,
  machinery,  // Whatever else every step passes through: operators' wrappers, compiled code.
};

struct Frame {
  std::string_view function;  // All of the text, if it names no file.
  std::string_view file;
  std::uint32_t line = 0;
  Code code = Code::library;
};

// A function that only passes a call on, such as a decorator's, and whose name says nothing.
bool is_wrapper(std::string_view function);

// Without its folders, but for a package's own file, whose name alone says nothing.
std::string_view short_file_name(std::string_view file);

// Reads a text such as "train.py(12): main".
Frame read_frame(std::string_view text);

// The place in a frame such as "train.py(12): main", unless it is in PyTorch or in Python itself.
std::optional<Location> user_location(std::string_view frame);

}  // namespace stepscope::inline dialects::pytorch
