#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyzer/ending/crash.h"
#include "analyzer/ending/departure.h"

namespace stepscope::analyzer {

// Of the processes of one attempt. Nothing if the job ended well, is running, was told to stop, or
// failed only because it hung.
std::optional<Crash> find_crash(std::vector<Departure> processes, bool hangs);

// The same, where all that is known of a hang is that the recorder saw processes stand still.
std::optional<Crash> find_crash(std::vector<Departure> processes);

}  // namespace stepscope::analyzer
