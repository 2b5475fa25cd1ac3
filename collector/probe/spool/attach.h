// How a recording starts in a running process. Exported by the probe, but not public.
#pragma once

#include <stepscope/probe.h>

#include <cstddef>

#include "collector/probe/spool/control.h"
#include "collector/probe/spool/layout.h"

namespace stepscope::spool {

struct Attachment {
  View view;
  ClockPair start;
  std::uint64_t dropped_before = 0;
  std::int64_t steps_before = 0;
};

enum class AttachResult { attached, busy, no_memory };

}  // namespace stepscope::spool

extern "C" {

// Starts writing for the inside reader. `bytes` counts only if the process has no spool yet. `plan`
// is null for all detail, and must last until the stop.
STEPSCOPE_API stepscope::spool::AttachResult stepscope_private_attach(
    std::size_t bytes, const stepscope::spool::Plan* plan,
    stepscope::spool::Attachment* attachment);

// Stops writing for it, unless `stepscope record` reads too. Its chunks stay until the detach.
STEPSCOPE_API void stepscope_private_stop();
STEPSCOPE_API void stepscope_private_detach();

// For the Python package, whose recorder is another process: makes a new spool in that one's
// folder, and gives it up again. False if there is no room, or a recorder inside has the spool.
STEPSCOPE_API bool stepscope_private_join(const char* folder, std::size_t bytes);
STEPSCOPE_API void stepscope_private_leave();
}
