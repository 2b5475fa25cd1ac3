// Keeps arguments and environments out of what is read, whichever version or tool wrote it.
#pragma once

#include <array>
#include <string_view>

#include "trace/model/catalog.h"

namespace stepscope::trace {

// In a source's metadata: the user asked for the arguments that its name holds.
constexpr const char* keeps_arguments_key = "keeps_arguments";

// The entries of a source's metadata that its facts are read from, and that an export carries.
constexpr std::array exported_entries{"runs_compiled_code", "memory",        "unread_devices",
                                      "profile_memory",     "record_shapes", "with_stack",
                                      "exported_from"};

// Whether an entry tells of one recorded process: its life, its settings or its being a worker.
// An export carries these too.
bool is_process_entry(std::string_view key);

// Whether an entry of a Chrome trace's header is one of the profiler's own. Scripts and launchers
// add others, such as their configuration or their whole environment.
bool is_profilers_entry(std::string_view key);

// For a source of a trace file, once its metadata has been read. Version 0.1 stored each process's
// arguments, and all of a Chrome trace's header.
void drop_secrets(Source& source);

// The same for a thread that came from a Chrome trace, whose name starts with its process's.
void drop_secrets(Thread& thread);

}  // namespace stepscope::trace
