#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "collector/recorder/spool/descriptor.h"

namespace stepscope::recorder {

// Finds out what became of a process that need not be our child.
class ProcessWatch {
 public:
  struct Fate {
    bool is_running = false;
    std::optional<int> wait_status;
    bool was_asked_to_end = false;  // Known only of the command.
  };

  explicit ProcessWatch(pid_t pid);

  // Once its parent has collected a process, its status is known only on Linux 6.15 and later, and
  // only if it was watched before.
  Fate fate() const;

 private:
  pid_t pid_;
  Descriptor handle_;
};

// "was killed by signal 9 (Killed)", or nothing for a process that chose to exit.
std::string describe_death(int wait_status);

// As a shell gives it: 128 + N after signal N.
int exit_status_of(int wait_status);

}  // namespace stepscope::recorder
