#include "collector/recorder/launch/record_loop.h"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <set>

#include "base/command_line.h"
#include "collector/probe/spool/arguments.h"
#include "collector/probe/spool/gpu_plug_in.h"
#include "collector/probe/spool/launcher.h"
#include "collector/probe/spool/places.h"
#include "collector/recorder/files/tidying.h"
#include "collector/recorder/launch/injection.h"
#include "collector/recorder/launch/job_recorder.h"
#include "collector/recorder/launch/verdict_process.h"
#include "collector/recorder/steps/step_range.h"
#include "collector/sampler/announcement.h"
#include "trace/model/ending.h"

namespace stepscope::recorder {
namespace {

using Clock = std::chrono::steady_clock;

spool::Identity identify(const RecordOptions& options, pid_t pid) {
  const spool::Placement placement = spool::placement_from_environment();
  spool::Identity identity{.pid = pid,
                           .rank = placement.rank,
                           .world_size = placement.world_size,
                           .created = spool::read_clock_pair(spool::TickSource::monotonic_ns)};
  const std::string line = options.keeps_arguments
                               ? base::join_words(options.command)
                               : spool::command_without_arguments(options.command);
  line.copy(identity.command, sizeof identity.command);
  return identity;
}

// What the trace has lost, and why the job failed if it did.
void tell_troubles(const trace::Catalog& catalog, const RecordOptions& options) {
  const auto ending = options.explain_ending ? options.explain_ending(catalog) : std::nullopt;
  for (const trace::Source& source : catalog.sources) {
    // Of a program without Python, only its issue tells which span it died in.
    const bool has_place = source.finished || !trace::read_ending(source).last_stack.empty();
    for (const trace::HealthIssue& issue : source.health) {
      const bool is_explained = ending && has_place && issue.severity() == trace::Severity::failure;
      if (issue.code() == trace::HealthCode::omitted || is_explained) continue;
      options.tell_user(std::string{trace::name_of(issue.code())} + " (" +
                        std::to_string(issue.count) + "): " + issue.message);
    }
  }
  for (const std::string& line : ending.value_or(std::vector<std::string>{}))
    options.tell_user(line);
}

// The sampler keeps two open for each thread. The job has started, and keeps the user's limit.
void allow_many_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::clamp<rlim_t>(1 << 16, limit.rlim_cur, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

JobFiles::JobFiles(const RecordOptions& options, std::string_view replace_hint,
                   std::string_view block)
    : membership{options.output.empty() ? default_trace_name : options.output, options.command,
                 block},
      file{membership.trace(),
           options.force ? TraceFile::IfExists::replace : TraceFile::IfExists::move_aside,
           replace_hint, options.tell_user},
      old_leftovers{sweep_spool_places()},
      folder{options.spool_bytes, file.path()} {
  options.limits.apply_to(folder.control().plan);
}

std::vector<std::string> job_variables(const RecordOptions& options, const JobFiles& files) {
  const SpoolFolder& folder = files.folder;
  if (folder.path().empty()) return {};
  const bool reads_stacks = options.sample_rate_hz > 0 || !options.hangs.verdict_command.empty();
  std::vector variables{
      std::string{spool::folder_variable} + '=' + folder.path().string(),
      std::string{trace_variable} + '=' + files.file.absolute_path().string(),
      std::string{spool::recorder_variable} + '=' + std::to_string(getpid()),
      std::string{spool::size_variable} + '=' + std::to_string(options.spool_bytes),
      std::string{spool::keep_arguments_variable} + (options.keeps_arguments ? "=1" : "=0"),
      std::string{sampler::folder_variable} + '=' +
          (reads_stacks ? JobRecorder::pythons_folder(folder).string() : "")};
  const auto inject = [&](const Injector& injector) {
    const Injection injection = plan_injection(injector);
    if (!injection.variable.empty()) variables.push_back(injection.variable);
    if (!injection.conflict.empty()) options.tell_user(injection.conflict);
  };
  inject(nvtx_injector);
  if (const auto path = python_path_variable()) variables.push_back(*path);
  if (options.leaves_gpu_untraced) {
    variables.push_back(std::string{cupti::switch_variable} + "=0");
  } else {
    inject(cuda_injector);
  }
  return variables;
}

void record_until_end(const WatchedJob& job, JobFiles& files, const RecordOptions& options) {
  JobMembership& membership = files.membership;
  TraceFile& file = files.file;
  SpoolFolder& folder = files.folder;
  allow_many_open_files();
  trace::Sink& sink = file.start();
  std::optional<StepRange> step_range;
  if (!options.step_range.empty()) step_range.emplace(options.step_range);
  std::set<std::string, std::less<>> omissions;  // Each process of a job has the same.
  Supervisor supervisor{file, folder, options.limits, options.tell_user};
  supervisor.keep_in_step_with(membership);
  VerdictProcess teller{options.hangs.verdict_command, file.absolute_path()};
  HangWatch hangs{
      sink.catalog(),
      {.patience_ns = options.hangs.patience_ns,
       .teller = &teller,
       .tell_user = options.tell_user,
       .board_stem = file.absolute_path().parent_path() / (".stepscope-" + membership.job()),
       .has_peers = [&] { return membership.has_peers(); },
       .front_pid = job.front,
       .step_range = step_range ? &*step_range : nullptr}};
  JobRecorder recorder{
      sink,
      folder,
      identify(options, job.pid),
      {.step_range = step_range ? &*step_range : nullptr,
       .find_dialect = options.find_dialect,
       .tell_omission =
           [&](std::string_view message) {
             if (omissions.emplace(message).second) options.tell_user(message);
           },
       .see_step = [&](const trace::Step& step) { supervisor.see_step(step); },
       .see_whole_step = std::bind_front(&Supervisor::see_whole_step, &supervisor),
       .see_gpu_time = [&](const trace::Step& step) { supervisor.see_gpu_time(step); },
       .after_chunk = [&] { supervisor.after_chunk(recorder); },
       .keeps_arguments = options.keeps_arguments,
       .is_block = job.is_block},
      {.rate_hz = options.sample_rate_hz,
       .see_new_stack = [&](std::size_t bytes) { supervisor.see_new_stack(bytes); }},
      options.hangs.verdict_command.empty() ? nullptr : &hangs};
  ProcessWatch::Fate fate;
  const auto note_request_to_end = [&] {
    if (!fate.was_asked_to_end) return;
    for (trace::Source& source : sink.catalog().sources) {
      if (source.is_being_recorded()) trace::note_asked_to_end(source);
    }
  };
  for (auto next_poll = Clock::now(); (fate = job.wait_until(next_poll)).is_running;) {
    next_poll = Clock::now() + poll_interval;
    file.keep_up();
    folder.keep_up();
    note_request_to_end();
    recorder.poll();
    membership.keep_up(sink.catalog());
    hangs.poll(spool::read_clock_ns(CLOCK_MONOTONIC));
    supervisor.after_drain(recorder);
  }
  membership.leave();
  note_request_to_end();
  recorder.finish(fate.wait_status);
  membership.keep_up(sink.catalog());
  hangs.finish(fate.wait_status == 0 && !fate.was_asked_to_end,
               spool::read_clock_ns(CLOCK_MONOTONIC));
  supervisor.finish();

  // A command that fails, as for a script that is not there, has said why itself.
  const bool expects_probe = !job.is_block && fate.wait_status.value_or(0) == 0 &&
                             folder.problem().empty() && !folder.was_removed();
  if (expects_probe && !recorder.found_probe()) {
    options.tell_user(options.command[0] + " never loaded the probe, so the trace has " +
                      (recorder.has_samples() ? "only Python stacks" : "no events") +
                      ": it did not import "
                      "torch with the PYTHONPATH that it was given, start CUDA "
                      "or call NVTX, and is not built on the engine or stepscope::probe; see "
                      "`stepscope doctor`");
  } else if (const auto absence = step_range ? step_range->explain_absence() : std::nullopt) {
    options.tell_user(*absence);
  }
  tell_troubles(sink.catalog(), options);
  options.tell_user("wrote " + file.path().string());
}

}  // namespace stepscope::recorder
