// What one process ended of, and when, before it is held against the others.
#pragma once

#include <cstdint>
#include <utility>

#include "analyzer/ending/departure.h"

namespace stepscope::analyzer {

// The surest sign of a cause comes first.
enum class Fate : std::uint8_t {
  failed,   // An exception, a bad exit status or a fault.
  killed,   // By SIGKILL, which launchers send too.
  aborted,  // By SIGABRT, as NCCL's watchdog does too, or by nobody knows what.
  lost_child,
  timed_out,
  lost_peer,
  stopped,
  exited,
  unseen,
};

struct Suspect {
  bool is_cause() const { return fate <= Fate::aborted; }
  bool has_noticed() const { return fate == Fate::timed_out || fate == Fate::lost_peer; }

  const Departure* process = nullptr;
  const Departure* owner = nullptr;         // The rank's process, where its worker is to blame.
  const trace::Failure* failure = nullptr;  // If that is what it ended of.
  Fate fate = Fate::exited;
  std::int64_t time_ns = 0;  // On its host's clock.
};

// It points into `process`.
Suspect suspect(const Departure& process, bool hangs);

// Whether that is the status of a process that was told to stop, as by Ctrl-C.
bool is_stop(std::int64_t exit_status);

// Its steps and the time since the last. That needs no common clock, since ranks end a step
// together.
std::pair<std::int64_t, std::int64_t> progress_of(const Suspect& each);
// By the clock on one host, and else by their progress.
bool came_before(const Suspect& one, const Suspect& other, std::int64_t margin_ns);

}  // namespace stepscope::analyzer
