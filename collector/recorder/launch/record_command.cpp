#include "collector/recorder/launch/record_command.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <chrono>
#include <cstdlib>
#include <exception>
#include <optional>

#include "base/command_line.h"
#include "base/error.h"
#include "collector/probe/spool/launcher.h"
#include "collector/recorder/launch/folding.h"
#include "collector/recorder/launch/job.h"
#include "collector/recorder/launch/process_watch.h"
#include "collector/recorder/launch/record_loop.h"
#include "collector/recorder/launch/spawn.h"

namespace stepscope::recorder {
namespace {

using Clock = std::chrono::steady_clock;

// A process has one spool, and the command is given our folder in place of the outer one's.
void tell_of_outer_recording(const TraceFile& file, const RecordOptions& options) {
  const char* folder = std::getenv(spool::folder_variable);
  const char* outer = std::getenv(trace_variable);
  std::error_code unknown;
  if (folder == nullptr || outer == nullptr || !std::filesystem::is_directory(folder, unknown))
    return;
  options.tell_user("this is a nested recording: the command's events go to " +
                    file.path().string() + ", and will be missing from " + outer);
}

}  // namespace

void run_on_file(const std::string& command, const std::filesystem::path& file) {
  const Descriptor no_input{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  const pid_t shell =
      spawn({"/bin/sh", "-c", command + R"( "$1")", "stepscope", file}, {.input = no_input.get()});
  int status = 0;
  if (waitpid(shell, &status, 0) == shell && status != 0)
    throw Error{"`" + base::without_arguments(command) + "` ended with status " +
                std::to_string(exit_status_of(status))};
}

RecordedJob record_command(const RecordOptions& options) {
  options.limits.check();
  if (const std::string program = std::filesystem::path{options.command.at(0)}.filename();
      program == "srun" || program == "sbatch") {
    options.tell_user(
        "the tasks that Slurm starts do not run below this recorder; to record them, use `srun "
        "stepscope record -o FOLDER/ -- COMMAND`");
  }
  JobFiles files{options, "use --force to replace it"};
  TraceFile& file = files.file;
  SpoolFolder& folder = files.folder;
  // We may be killed as soon as the job has started.
  if (file.is_new()) folder.link_to_trace();
  tell_of_outer_recording(file, options);
  Job job{options.command, job_variables(options, files)};
  bool has_failed = false;
  const auto attempt = [&](const auto& work) {
    try {
      work();
    } catch (const std::exception& error) {
      options.tell_user(std::string{error.what()} + "; the command was not disturbed");
      has_failed = true;
    }
    folder.remove();
    file.release();
  };
  const pid_t front = getpid();
  const auto record = [&](const WaitForJob& wait_until) {
    attempt([&] {
      folder.take_over();
      record_until_end({job.pid(), front, wait_until}, files, options);
    });
  };
  // It runs in this process and not in a detached recorder, which no signal reaches.
  Folding folding{options};
  const auto start_folding = [&] { folding.start(file.moved_trace(), files.old_leftovers); };

  attempt([&] {
    file.claim();
    folder.link_to_trace();
    const bool has_peers = spool::placement_from_environment().world_size > 1;
    const std::optional<int> detached_status =
        has_peers ? run_detached(job, record, start_folding) : std::nullopt;
    if (detached_status && WIFSIGNALED(*detached_status)) {
      folder.leave();
      throw Error{file.path(), "its recorder " + describe_death(*detached_status) +
                                   "; `stepscope import` recovers the rest"};
    }
    if (detached_status) return;
    start_folding();
    record([&](Clock::time_point deadline) -> ProcessWatch::Fate {
      const std::optional<int> status = job.wait_until(deadline);
      return {
          .is_running = !status, .wait_status = status, .was_asked_to_end = job.was_asked_to_end()};
    });
  });
  const int status = job.wait();
  folding.finish(status);
  return {status, job.was_asked_to_end(), has_failed ? "" : file.path()};
}

}  // namespace stepscope::recorder
