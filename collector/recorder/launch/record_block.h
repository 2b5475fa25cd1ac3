// Records a stretch in the life of a process that is already running: `with stepscope.record()`.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "collector/recorder/launch/detached_recorder.h"
#include "collector/recorder/launch/record_command.h"

namespace stepscope::recorder {

struct Block {
  pid_t pid = 0;
  std::string number;  // Among those that the process has recorded under this name.
  // Lets the block start. It is given the trace, and the variables that a command would get.
  std::function<void(const std::filesystem::path&, const std::vector<std::string>&)> begin;
  WaitForJob wait_until;  // The block has ended once the fate is no longer running.
};

// `options.command` is ignored. Throws Error if the recording cannot start. A later failure is
// only told to the user.
void record_block(const Block& block, RecordOptions options);

}  // namespace stepscope::recorder
