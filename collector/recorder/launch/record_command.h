#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "collector/probe/spool/layout.h"
#include "collector/recorder/policy/supervisor.h"
#include "collector/sampler/sampler.h"
#include "trace/model/dialect.h"

namespace stepscope::recorder {

struct HangOptions {
  std::optional<std::int64_t> patience_ns;  // In place of the one that follows the steps.
  // With a trace as its last argument, it is a VerdictProcess. Empty if nobody is to watch.
  std::vector<std::string> verdict_command;
};

struct RecordOptions {
  std::vector<std::string> command;
  std::string output;      // A file or a folder, with %h, %p, %r or %t. Empty for a unique name.
  std::string step_range;  // Empty unless ranges of this name are to be the steps.
  bool force = false;
  bool leaves_gpu_untraced = false;
  bool keeps_arguments = false;
  std::size_t spool_bytes = spool::default_bytes;
  int sample_rate_hz = sampler::default_rate_hz;  // 0 for no Python stacks.
  DetailLimits limits;
  HangOptions hangs;
  std::function<void(std::string_view)> tell_user;
  trace::FindDialect find_dialect;
  // What is said of a job that has failed, in place of a line for each of its processes.
  std::function<std::optional<std::vector<std::string>>(const trace::Catalog&)> explain_ending;
};

// Runs a shell's command with the file as its last argument. Throws Error if that fails.
void run_on_file(const std::string& command, const std::filesystem::path& file);

struct RecordedJob {
  int wait_status = 0;
  bool was_asked_to_end = false;
  std::filesystem::path trace;  // Empty if the recording has failed.
};

// Runs the command with recording on. Throws Error if it cannot start. Once it has, a failure ends
// the recording but not the command.
RecordedJob record_command(const RecordOptions& options);

}  // namespace stepscope::recorder
