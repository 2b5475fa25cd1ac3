#include "callers.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "shared.h"

namespace stepscope::bridge {
namespace {

struct Files {
  std::vector<std::string> library_marks;
  std::set<std::string> of_user;
};

using ModuleSites = std::unordered_map<const void*, stepscope_site>;

std::atomic<const void*> module_call_code{nullptr};  // Null while frames are not to be read.
// A Python function of the modules that are being called and the first arguments of the other
// frames, both innermost first. It returns False if it will name no more.
std::atomic<const void*> name_modules{nullptr};

Place look_up_place(const PythonPosition& position) {
  const std::string file = python_file_at(position);
  const Shared<Files> files;
  const auto marks_it = [&](const std::string& mark) {
    return file.find(mark) != std::string::npos;
  };
  if (file.empty() ||
      std::any_of(files->library_marks.begin(), files->library_marks.end(), marks_it))
    return {};
  return {files->of_user.insert(file).first->c_str(), python_line_at(position)};
}

stepscope_site known_site(const void* module) {
  const Shared<ModuleSites> sites;
  const auto found = sites->find(module);
  return found != sites->end() ? found->second : 0;
}

void ask_for_names(const PythonFrame* frame) {
  const void* const ask = name_modules;
  if (ask == nullptr) return;
  std::vector<const void*> called;
  std::vector<const void*> arguments;
  for (; frame != nullptr; frame = python_caller_of(frame)) {
    const void* code = python_position_of(frame).code;
    const void* argument = code != nullptr ? python_first_argument(frame) : nullptr;
    if (argument != nullptr) (code == module_call_code ? called : arguments).push_back(argument);
  }
  if (!python_ask(ask, called, arguments)) name_modules = nullptr;
}

}  // namespace

bool reads_frames() { return module_call_code.load(std::memory_order_relaxed) != nullptr; }

const PythonFrame* innermost_frame() { return reads_frames() ? python_innermost_frame() : nullptr; }

Caller Callers::find(const PythonFrame* innermost) {
  Caller caller;
  const void* module = nullptr;
  const void* const call_code = module_call_code.load(std::memory_order_relaxed);
  for (const PythonFrame* frame = innermost;
       frame != nullptr && (module == nullptr || caller.place.file == nullptr);
       frame = python_caller_of(frame)) {
    const PythonPosition position = python_position_of(frame);
    if (position.code == nullptr) continue;
    if (position.code == call_code && module == nullptr) module = python_first_argument(frame);
    if (caller.place.file == nullptr) caller.place = place_at(position);
  }
  if (module == nullptr) return caller;
  caller.module = known_site(module);
  if (caller.module == 0) {
    ask_for_names(innermost);
    caller.module = known_site(module);
  }
  return caller;
}

Place Callers::find_place(const PythonFrame* innermost) {
  for (const PythonFrame* frame = innermost; frame != nullptr; frame = python_caller_of(frame)) {
    const PythonPosition position = python_position_of(frame);
    const Place place = position.code != nullptr ? place_at(position) : Place{};
    if (place.file != nullptr) return place;
  }
  return {};
}

bool Callers::is_in_module(const PythonFrame* innermost) {
  const void* const call_code = module_call_code.load(std::memory_order_relaxed);
  for (const PythonFrame* frame = innermost; frame != nullptr; frame = python_caller_of(frame)) {
    if (python_frame_runs(frame, call_code)) return true;
  }
  return false;
}

Place Callers::place_at(const PythonPosition& position) {
  const std::uint64_t key = reinterpret_cast<std::uintptr_t>(position.code) + position.offset;
  Known& known = known_[(key * 0x9e37'79b9'7f4a'7c15 >> 32) % known_.size()];
  if (std::memcmp(&known.position, &position, sizeof position) != 0)
    known = {position, look_up_place(position)};
  return known.place;
}

extern "C" {

// A file whose name holds this text is not the user's.
STEPSCOPE_API void stepscope_bridge_add_library(const char* mark) {
  Shared<Files>{}->library_marks.emplace_back(mark);
}

// Frames may be read only if this has succeeded.
STEPSCOPE_API bool stepscope_bridge_know_python(std::uint64_t version) {
  return know_python(version);
}

// `call_code` is that of the function through which modules are called, or null to stop.
STEPSCOPE_API void stepscope_bridge_read_frames(const void* call_code, const void* name) {
  name_modules = name;
  module_call_code = call_code;
}

// Of where each of the calling thread's frames stands. 0 if they cannot be read.
STEPSCOPE_API std::uint64_t stepscope_bridge_hash_stack() {
  std::uint64_t hash = 0;
  const auto mix = [&](std::uint64_t value) {
    hash = (hash ^ hash >> 32 ^ value) * 0x9e37'79b9'7f4a'7c15;
  };
  for (const PythonFrame* frame = innermost_frame(); frame != nullptr;
       frame = python_caller_of(frame)) {
    const PythonPosition position = python_position_of(frame);
    mix(reinterpret_cast<std::uintptr_t>(position.code));
    mix(reinterpret_cast<std::uintptr_t>(position.file) + position.first_line);
    mix(position.offset);
  }
  return hash;
}

// Site 0 forgets the module.
STEPSCOPE_API void stepscope_bridge_name_module(const void* module, stepscope_site site) {
  const Shared<ModuleSites> sites;
  if (site == 0) {
    sites->erase(module);
  } else {
    (*sites)[module] = site;
  }
}
}

}  // namespace stepscope::bridge
