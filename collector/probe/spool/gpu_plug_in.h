// The interface of libstepscope_cupti.so, for those who open it by name. The CUDA driver calls its
// other export, InitializeInjection, which starts it.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace stepscope::cupti {

constexpr const char* plug_in_file = "libstepscope_cupti.so";
// An `Entry`. The number changes with anything in this file.
constexpr const char* entry_symbol = "stepscope_cupti_1";
// Set to 0, it keeps the plug-in from tracing.
constexpr const char* switch_variable = "STEPSCOPE_GPU";

inline bool is_switched_off() {
  const char* setting = std::getenv(switch_variable);
  return setting != nullptr && std::string_view{setting} == "0";
}

// The texts last as long as the process.
struct Diagnosis {
  const char* library;    // The path of libcupti, or null if none was found.
  std::uint32_t version;  // As cuptiGetVersion gives it.
  const char* problem;    // Null if tracing works.
};

// None of these throws.
struct PlugIn {
  // Traces into the recording that is running, if one is, and tells it about the GPUs.
  void (*start)();
  // Writes all that CUPTI holds, after a short wait for work that is still running.
  void (*flush)();
  // Stops paying for tracing until the next start, unless something still records.
  void (*pause)();
  // Attaches to CUPTI for good, to see whether that works. For a process that never records.
  Diagnosis (*diagnose)();
};

using Entry = const PlugIn* (*)();

}  // namespace stepscope::cupti
