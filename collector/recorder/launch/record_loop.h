// What the recording of a command and that of a block of Python have in common.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "collector/recorder/files/job_membership.h"
#include "collector/recorder/files/trace_file.h"
#include "collector/recorder/launch/detached_recorder.h"
#include "collector/recorder/launch/record_command.h"
#include "collector/recorder/spool/spool_folder.h"

namespace stepscope::recorder {

// Tells a job's processes where their events end up, so that a nested recording can say so.
constexpr const char* trace_variable = "STEPSCOPE_TRACE";

// Where a recording writes. The trace is not claimed yet.
struct JobFiles {
  // `replace_hint` tells the user how to replace a trace, and `block` is a block's number.
  JobFiles(const RecordOptions& options, std::string_view replace_hint,
           std::string_view block = {});

  JobMembership membership;
  TraceFile file;
  std::vector<std::filesystem::path> old_leftovers;  // Of recorders that were killed.
  SpoolFolder folder;
};

// "NAME=value" for each variable that has a process recorded. None if there is no folder.
std::vector<std::string> job_variables(const RecordOptions& options, const JobFiles& files);

struct WatchedJob {
  pid_t pid = 0;
  pid_t front = 0;  // The process that the user started, from which we may have been detached.
  WaitForJob wait_until;  // It is first called once all is ready to record.
  bool is_block = false;
};

// Writes the trace until the job has ended, and tells the user of its health. Throws if it cannot.
void record_until_end(const WatchedJob& job, JobFiles& files, const RecordOptions& options);

}  // namespace stepscope::recorder
