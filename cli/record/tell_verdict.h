// The few lines with which `record` ends. A process of its own reads the trace, so that whatever
// goes wrong there, `record` still ends as its job did.
#pragma once

#include <filesystem>
#include <string_view>

#include "collector/recorder/launch/record_command.h"

namespace stepscope::cli {

constexpr std::string_view tell_verdict_word = "--tell-verdict";

// Starts that process and waits for it, for some seconds at most or until a signal asks us to end.
// The signal stays pending.
void await_verdict(const recorder::RecordedJob& job);

// The process's work: prints the verdict on that trace's job to standard error. Of a job's
// recorders, only that of rank 0 does. Returns 0.
int tell_verdict(const std::filesystem::path& trace);

}  // namespace stepscope::cli
