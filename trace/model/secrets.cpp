#include "trace/model/secrets.h"

#include <algorithm>
#include <array>

#include "base/command_line.h"
#include "trace/model/ending.h"

namespace stepscope::trace {
namespace {

constexpr auto profilers_entries = std::to_array<std::string_view>({"schemaVersion",
                                                                    "traceName",
                                                                    "trace_id",
                                                                    "displayTimeUnit",
                                                                    "baseTimeNanoseconds",
                                                                    "host_name",
                                                                    "distributedInfo",
                                                                    "rank",
                                                                    "world_size",
                                                                    "record_shapes",
                                                                    "profile_memory",
                                                                    "with_stack",
                                                                    "with_flops",
                                                                    "with_modules",
                                                                    "cupti_version",
                                                                    "cuda_runtime_version",
                                                                    "cuda_driver_version",
                                                                    "roctracer_version",
                                                                    "hip_runtime_version",
                                                                    "hip_driver_version"});

// What the importer of Chrome traces adds to those.
constexpr auto importers_entries = std::to_array<std::string_view>(
    {"runs_compiled_code", "memory", "compile_account", "compile_facts", "rank_is_assumed",
     "unread_devices", "exported_from", "standstill"});

constexpr auto process_entries = std::to_array<std::string_view>(
    {"loader_worker", "process_start_ns", "process_end_ns", "first_step_ns", "records_pauses"});

bool says(const Source& source, const char* key, std::string_view value) {
  const auto entry = source.metadata.find(key);
  return entry != source.metadata.end() && entry->second == value;
}

// These importers have always chosen their metadata, and name a source after its file.
bool is_from_another_importer(const Source& source) {
  return says(source, "tool", "nsight") || says(source, "format", "compile-log") ||
         says(source, "format", "memory-snapshot") || says(source, "format", "memory-timeline") ||
         says(source, "format", "flight-record");
}

}  // namespace

bool is_profilers_entry(std::string_view key) {
  return std::ranges::find(profilers_entries, key) != profilers_entries.end();
}

bool is_process_entry(std::string_view key) {
  return key.starts_with("setting ") || is_ending_entry(key) || key.starts_with("group ") ||
         key.starts_with("wrapper ") || key == "pipeline" ||
         std::ranges::find(process_entries, key) != process_entries.end();
}

void drop_secrets(Source& source) {
  if (is_from_another_importer(source)) return;
  if (source.pid != absent || source.is_being_recorded()) {
    if (!source.metadata.contains(keeps_arguments_key))
      source.name = base::without_arguments(source.name);
    return;
  }
  std::erase_if(source.metadata, [](const auto& entry) {
    const std::string& key = entry.first;
    return !is_profilers_entry(key) && !is_process_entry(key) && !key.starts_with("frame ") &&
           std::ranges::find(importers_entries, key) == importers_entries.end();
  });
}

void drop_secrets(Thread& thread) {
  const std::size_t process_end = thread.name.rfind(": ");
  if (process_end == std::string::npos) return;
  thread.name.replace(0, process_end, base::safe_title(thread.name.substr(0, process_end)));
}

}  // namespace stepscope::trace
