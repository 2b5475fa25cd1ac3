// What a recording knows of how a process ended, besides its exit status. It is stored in the
// source's metadata, so it is there however little of a trace is read, and no consumer needs a key.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/model/catalog.h"

namespace stepscope::trace {

// What the process itself said as it failed or left. It holds no message and no value.
struct Failure {
  enum class Kind : std::uint8_t {
    own,      // An exception that no other process brought about.
    peer,     // It lost the connection to another rank.
    timeout,  // It waited too long for other ranks.
    child,    // A process that it had started failed.
    stop,     // Ctrl-C, or an exception from the handler of a signal to stop.
    exit,     // It asked to exit, or left its process group, with no exception.
  };

  Kind kind = Kind::own;
  std::int64_t time_ns = 0;
  bool is_final = false;  // Otherwise it was still being handled, and may have been got over.
  std::string type;       // "OutOfMemoryError"
  std::string frame;      // "file(line): function", the user's if there is one.
  std::int64_t loader_worker = absent;  // The one that raised it first.
  std::int64_t child_pid = absent;
  std::int64_t exit_status = absent;  // That child's, or the one that it asked for.
};

// Times are on the source's clock.
struct Ending {
  std::optional<Failure> failure;
  std::int64_t end_ns = 0;        // When it was seen to have ended, or last seen running.
  std::int64_t steps = 0;         // That it finished.
  std::int64_t last_step_ns = 0;  // When the last of them ended.
  std::string last_stack;         // Of its main thread, unless it ended well. Innermost first.
  bool is_unseen = false;         // It is running, or its recorder ended first.
  bool was_asked_to_end = false;  // It was running when `record` got Ctrl-C or SIGTERM.
};

Ending read_ending(const Source& source);

inline bool ended_well(const Source& source) { return source.finished && source.exit_status <= 0; }

// A probe describes its process with this key, and with an empty text to take that back:
//   "PID UNIX_NS IS_FINAL KIND CHILD_PID EXIT_STATUS LOADER_WORKER TYPE\nFRAME"
constexpr const char* failure_key = "last_words";
// False if the text is damaged. What a forked child has inherited is passed over.
bool note_failure(Source& source, std::string_view text);
void note_last_step(Source& source, const Step& step);
void note_last_stack(Source& source, std::string_view stack);
void note_unseen_end(Source& source);
void note_asked_to_end(Source& source);

bool is_ending_entry(std::string_view key);

}  // namespace stepscope::trace
