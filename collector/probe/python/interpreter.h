// The native half of the Python package: what a training loop runs in every step.
//
// A hook runs with cold caches, where each Python frame and each call through ctypes costs about a
// microsecond. So the usual case is handled here, by built-in functions that `_native.py` imports,
// and only what is rare goes back to Python. All of it uses Python's stable ABI, which is looked up
// at run time, so the probe needs neither headers nor a library of Python's.
//
// This folder is compiled without exceptions. At its end Python unwinds daemon threads, which may
// be inside a hook, and the probe's own copy of the C++ runtime would abort on a clean-up then.
#pragma once

#include <stepscope/probe.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace stepscope::probe::python {

struct Object;
using Arguments = Object* const*;

// A PyMethodDef. Its function returns a new reference, or null if Python has raised.
struct Definition {
  const char* name;
  Object* (*function)(Object* self, Arguments arguments, std::ptrdiff_t count);
  int flags = 0x80;  // METH_FASTCALL
  const char* documentation = nullptr;
};

std::span<const Definition> event_functions();
std::span<const Definition> hook_functions();
std::span<const Definition> loop_functions();

struct Interpreter {
  Object* none;
  Object* yes;
  Object* no;
  // These two are those of `_native.py`.
  Object* callbacks;
  Object* plain_sources;
  void (*keep)(Object*);
  void (*release)(Object*);
  Object* (*error)();
  Object* (*call)(Object* function, Object* arguments, Object* options);
  Object* (*call_method)(Object* owner, const char* name, const char* format, ...);
  Object* (*make_function)(const Definition*, Object* self, Object* module);
  Object* (*make_number)(std::uint64_t);
  std::uint64_t (*number_in)(Object*);
  double (*real_in)(Object*);
  const char* (*text_in)(Object* bytes);
  std::ptrdiff_t (*size_of)(Object*);
  Object* (*item_at)(Object* tuple, std::ptrdiff_t index);
  Object* (*item_of)(Object* dictionary, Object* key);
  Object* (*item_named)(Object* dictionary, const char* key);
  int (*set_item)(Object* dictionary, const char* key, Object* value);
};

extern Interpreter interpreter;

inline Object* shared(Object* object) {
  interpreter.keep(object);
  return object;
}
inline Object* none() { return shared(interpreter.none); }
inline Object* boolean(bool value) { return shared(value ? interpreter.yes : interpreter.no); }
// For a function with no result.
inline Object* none_unless_raised() { return interpreter.error() == nullptr ? none() : nullptr; }

// Calls one of the callbacks, with a format of Py_BuildValue. Returns its number, in which None
// counts as 0, or -1 if it has raised. Only what a signal handler raises comes that far.
template <class... Values>
std::int64_t ask(const char* callback, const char* format = "()", Values... values) {
  Object* const answer =
      interpreter.call_method(interpreter.callbacks, callback, format, values...);
  if (answer == nullptr) return -1;
  const std::uint64_t number = answer == interpreter.none ? 0 : interpreter.number_in(answer);
  interpreter.release(answer);
  return static_cast<std::int64_t>(number);
}

// The same as `Activity` in the bridge.
enum class Activity : int {
  none,
  loading,
  updating,
  compiling,
  differentiating,
  making_buckets,
  gathering_weights
};

// What the bridge to PyTorch does for us. All are null without one.
struct Bridge {
  Activity (*set_activity)(Activity);
  // These two give 0 if it cannot read this Python's frames.
  stepscope_site (*site_here)(stepscope_role, const char* name, std::size_t name_size);
  std::uint64_t (*hash_stack)();
};

extern Bridge bridge;

// Equal for two calls from the same place through the same callers. 0 if that cannot be told.
inline std::uint64_t hash_stack() { return bridge.hash_stack != nullptr ? bridge.hash_stack() : 0; }

// That of a range at the user's line. 0 if the bridge cannot tell it.
inline stepscope_site site_from_bridge(stepscope_role role, std::string_view name) {
  return bridge.site_here != nullptr ? bridge.site_here(role, name.data(), name.size()) : 0;
}

}  // namespace stepscope::probe::python
