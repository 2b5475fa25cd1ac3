// What the kernel says of a process whose job ends no step.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>

#include "collector/recorder/hang/stall_clock.h"

namespace stepscope::recorder {

// Totals since the start of a process.
struct Effort {
  struct Traffic {
    std::int64_t bytes = 0;
    std::int64_t calls = 0;
  };

  std::int64_t time_ns = 0;
  Traffic loop_reads;
  Traffic loop_writes;
  Traffic others;  // Of all its threads, and of the programs that it has started.
  std::int64_t helpers_cpu_ns = 0;
};

// The descendants that are among `watched` are left out, with theirs.
Effort read_effort(pid_t pid, std::int64_t loop_tid, const std::set<pid_t>& watched,
                   std::int64_t now_ns);

// Progress if the loop's thread has moved a file's worth of bytes. Lines of a log, and the polling
// of a small file, are no sign at all.
Sign sign_between(const Effort& earlier, const Effort& later);

// By a signal or a debugger.
bool is_stopped(pid_t pid);

// Progress while a thread waits for its terminal, since that takes as long as the user likes. Other
// standard input may never come.
Sign sign_of_prompt(pid_t pid, std::int64_t tid);

}  // namespace stepscope::recorder
