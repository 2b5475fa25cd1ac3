#include "collector/recorder/launch/job_recorder.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>
#include <utility>

#include "base/error.h"
#include "collector/sampler/announcement.h"
#include "trace/model/ending.h"
#include "trace/model/process_facts.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Workers often end just after the process that started them.
constexpr auto grace_for_stragglers = 500ms;

std::int64_t now_ns() { return spool::read_clock_ns(CLOCK_MONOTONIC); }

std::string failure_of(std::int64_t pid, const std::string& cause) {
  return cause.empty() ? "" : "process " + std::to_string(pid) + ' ' + cause;
}

// A job that has trained and succeeded has dealt with its helpers: a pool ends its workers with
// SIGTERM, and a subprocess may answer a question with its exit status.
void excuse_helpers(trace::Catalog& catalog, std::int64_t command_pid) {
  const auto has_steps = [](const trace::Source& source) { return !source.step_sources.empty(); };
  if (std::ranges::none_of(catalog.sources, has_steps)) return;
  for (trace::Source& source : catalog.sources) {
    const bool has_failed = (source.exit_status > 0 && source.exit_status <= 128) ||
                            source.exit_status == 128 + SIGTERM ||
                            (source.exit_status == trace::absent &&
                             (!source.finished || trace::read_ending(source).failure));
    // A rank may fail before it joins, and the job still succeed after a restart.
    const bool is_in_world =
        trace::has_joined(source) ||
        (has_rank(source) && source.world_size > 1 && source.exit_status != 128 + SIGTERM);
    const bool is_rank = has_steps(source) || (is_in_world && !assists(source));
    if (!has_failed || is_rank || source.pid == command_pid) continue;
    end_source(source, "");
    source.metadata["helper"] = "1";
  }
}

}  // namespace

JobRecorder::Member::Member(trace::Sink& sink, const fs::path& spool_path,
                            const JobSettings& settings, std::optional<EarlySource>& early)
    : path{spool_path},
      file{spool_path, SpoolFile::Use::recording},
      watch{static_cast<pid_t>(file.identity().pid)},
      recorder{start_recorder(sink, file, settings, early)} {}

ProcessRecorder JobRecorder::start_recorder(trace::Sink& sink, SpoolFile& file,
                                            const JobSettings& settings,
                                            std::optional<EarlySource>& early) {
  const spool::Identity& identity = file.identity();
  if (!early || early->pid != identity.pid ||
      early->start.monotonic_ns > identity.created.monotonic_ns) {
    return {sink, file, settings};
  }
  file.backdate(early->start);
  return {sink, file, std::exchange(early, std::nullopt)->id, settings};
}

JobRecorder::JobRecorder(trace::Sink& sink, const SpoolFolder& folder,
                         const spool::Identity& command, JobSettings settings,
                         const Sampling& sampling, HangWatch* hangs)
    : sink_{&sink},
      folder_{&folder},
      command_{command},
      settings_{std::move(settings)},
      hangs_{hangs},
      stacks_{sink,
              {.add_source = [this](pid_t pid) { return add_early_source(pid); },
               .tell_problem = [this](std::string_view text) { tell_sampling_problem(text); },
               .after_sample =
                   [this, see_new_stack = sampling.see_new_stack](std::size_t new_bytes) {
                     see_new_stack(new_bytes);
                     settings_.after_chunk();
                   }}} {
  settings_.windows_by_rank = &windows_by_rank_;
  settings_.see_step = [this, see_step = settings_.see_step](const trace::Step& step) {
    stacks_.see_step(step);
    see_step(step);
    if (hangs_ != nullptr) hangs_->see_step(step);
  };
  if (hangs_ != nullptr) settings_.see_range = std::bind_front(&HangWatch::see_step, hangs_);
  if (sampling.rate_hz > 0 && !folder.path().empty())
    sampler_.emplace(pythons_folder(folder), sampling.rate_hz);
  if (!folder.problem().empty())
    command_source().note(trace::HealthCause::process_not_recorded, 1,
                          "nothing was recorded: " + folder.problem());
}

void JobRecorder::poll() {
  open_new_spools();
  for (auto member = members_.begin(); member != members_.end();) {
    if (!member->file.is_whole()) {
      end_source(member->recorder.source(),
                 failure_of(member->file.identity().pid, "had its spool cut short"));
      stacks_.retire_owner(member->recorder.source_id(), now_ns());
      machine_.remove(member->recorder.source_id());
      family_.retire(member->recorder.source_id());
      if (hangs_ != nullptr) hangs_->remove(member->recorder.source_id());
      member = members_.erase(member);
      continue;
    }
    // Asked first: a process that is gone now has written all that it ever will.
    const bool is_gone = !member->file.has_writer();
    member->recorder.drain([&](Bytes names) { member->file.keep_names(names); });
    const auto current = member++;
    if (!is_gone) continue;
    retire(*current);
    if (hangs_ != nullptr) hangs_->remove(current->recorder.source_id());
    retired_.splice(retired_.end(), members_, current);
  }
  family_.settle();
  machine_.poll(now_ns());
  take_samples();
  introduce_pythons();
}

void JobRecorder::introduce_pythons() {
  if (folder_->path().empty() || (!sampler_ && hangs_ == nullptr)) return;
  for (sampler::Announcement& python :
       sampler_ ? sampler_->take_announced()
                : sampler::take_announcements(pythons_folder(*folder_))) {
    if (hangs_ != nullptr) hangs_->introduce(std::move(python));
  }
}

void JobRecorder::take_samples() {
  if (!sampler_) return;
  std::vector<pid_t> leaders;
  for (Member& member : members_) {
    if (!member.recorder.source().metadata.contains("loader_worker"))
      leaders.push_back(static_cast<pid_t>(member.file.identity().pid));
  }
  sampler_->guide(std::move(leaders), stacks_.step_ns());
  stacks_.take(sampler_->take_news(), now_ns());
  note_sampling_problem();
}

StackRecorder::Owner JobRecorder::add_early_source(pid_t pid) {
  spool::Identity identity = command_;
  identity.pid = pid;
  identity.created = spool::read_clock_pair(spool::TickSource::cycle_counter);
  early_source_ = {add_source(sink_->catalog(), identity, settings_.keeps_arguments), pid,
                   identity.created};
  family_.add(early_source_->id, identity, sampler::ancestors_of(pid));
  return {.source = early_source_->id, .pid = pid, .zero_ns = identity.created.monotonic_ns};
}

void JobRecorder::tell_sampling_problem(std::string_view problem) {
  if (!sampling_problem_.empty()) return;
  sampling_problem_ = problem;
  settings_.tell_omission(problem);
}

// It waits until there is a source to note it in.
void JobRecorder::note_sampling_problem() {
  auto& sources = sink_->catalog().sources;
  if (sampling_problem_.empty() || sources.size() == 0 || std::exchange(is_problem_noted_, true))
    return;
  sources.begin()->note(trace::HealthCause::stacks_not_recorded, 1, sampling_problem_);
}

void JobRecorder::finish_samples() {
  if (!sampler_) return;
  sampler_->stop();
  take_samples();
  stacks_.finish();
  if (!early_source_) return;
  if (!command_source_ && (early_source_->pid == command_.pid || !found_probe_)) {
    command_source_ = early_source_->id;
    command_source().pid = command_.pid;
  } else {
    end_source(sink_->catalog().sources[early_source_->id], "");
  }
}

void JobRecorder::prepare_commit(std::vector<trace::Span>& open_spans) {
  for (Member& member : members_) member.recorder.prepare_commit(open_spans);
}

void JobRecorder::release() {
  for (Member& member : members_) {
    if (member.file.is_whole()) member.recorder.release();
  }
  retired_.clear();
  if (hangs_ != nullptr) hangs_->see_commit();
}

bool JobRecorder::holds_much() const {
  if (hangs_ != nullptr && hangs_->needs_commit()) return true;
  return !retired_.empty() || std::ranges::any_of(members_, [](const Member& each) {
    return each.recorder.holds_much();
  });
}

void JobRecorder::keep_names(trace::CatalogRenewal& renewal) {
  for (Member& member : members_) member.recorder.keep_names(renewal);
}

void JobRecorder::open_new_spools() {
  const auto give_up = [&](const fs::path& path, const std::string& problem) {
    command_source().note(trace::HealthCause::process_not_recorded, 1,
                          "a process was not recorded: " + problem);
    std::error_code ignored;
    fs::remove_all(path, ignored);
  };
  for (const fs::path& path : spools_in(folder_->path(), spool::ready_extension)) {
    if (std::ranges::count(members_, path, &Member::path) > 0 ||
        std::ranges::count(retired_, path, &Member::path) > 0) {
      continue;
    }
    found_probe_ = true;
    try {
      Member& member = members_.emplace_back(*sink_, path, settings_, early_source_);
      const spool::Identity& identity = member.file.identity();
      family_.add(member.recorder.source_id(), identity,
                  sampler::ancestors_of(static_cast<pid_t>(identity.pid)));
      stacks_.add_owner({.source = member.recorder.source_id(),
                         .pid = static_cast<pid_t>(identity.pid),
                         .zero_ns = identity.created.monotonic_ns,
                         .find_thread = [&recorder = member.recorder](std::int64_t tid) {
                           return recorder.find_thread(tid);
                         }});
      if (has_begun_earlier(member)) trace::note_process_start(member.recorder.source(), 0);
      watch_machine_of(member);
      if (hangs_ != nullptr) hangs_->add(member.recorder);
    } catch (const Error& error) {
      give_up(path, error.what());
    }
  }
  for (const fs::path& path : spools_in(folder_->path(), spool::failed_extension)) {
    found_probe_ = true;
    give_up(path, "no room for its spool; set TMPDIR to a folder that has more");
  }
}

bool JobRecorder::has_begun_earlier(const Member& member) const {
  return settings_.is_block && member.file.identity().pid == command_.pid;
}

void JobRecorder::watch_machine_of(Member& member) {
  const spool::Identity& identity = member.file.identity();
  machine_.add(
      {.process = {.pid = identity.pid,
                   .is_forked = identity.forked != 0,
                   .spool_bytes = std::ssize(std::as_bytes(member.file.view().chunks)),
                   .has_begun_earlier = has_begun_earlier(member)},
       .source = member.recorder.source_id(),
       .origin_ns = identity.created.monotonic_ns,
       .thread = std::bind_front(&ProcessRecorder::find_thread, &member.recorder, identity.pid)});
}

void JobRecorder::note_removal_of_folder() {
  auto& sources = sink_->catalog().sources;
  trace::Source& source = sources.size() > 0 ? *sources.begin() : command_source();
  const std::string removal = "the spools' folder " + folder_->path().string() + " was removed";
  if (folder_->cannot_be_restored()) {
    source.note(trace::HealthCause::process_not_recorded, 1,
                removal + " for good, so later processes are missing");
  } else {
    source.note(trace::HealthCause::repaired_input, 1,
                removal + ", so a process that began just before that may be missing");
  }
}

void JobRecorder::retire(Member& member) {
  machine_.remove(member.recorder.source_id());
  stacks_.retire_owner(member.recorder.source_id(), now_ns());
  const std::optional<std::string> place = member.recorder.finish();
  family_.retire(member.recorder.source_id());
  const ProcessWatch::Fate fate = fate_of(member);
  std::string cause = cause_of_death(member, fate, place.has_value());
  if (!cause.empty() && place) cause += " in " + *place;
  trace::Source& source = member.recorder.source();
  if (fate.wait_status) source.exit_status = exit_status_of(*fate.wait_status);
  end_source(source, failure_of(member.file.identity().pid, cause));
  death_is_recorded_ |= !cause.empty();
}

// A process that went on as another program is still running.
ProcessWatch::Fate JobRecorder::fate_of(const Member& member) const {
  const spool::Identity& identity = member.file.identity();
  const bool has_successor = std::ranges::any_of(members_, [&](const Member& other) {
    return other.file.identity().pid == identity.pid &&
           other.path.filename() > member.path.filename();
  });
  if (has_successor) return {.is_running = true};
  if (identity.pid == command_.pid && command_status_) return {.wait_status = command_status_};
  return member.watch.fate();
}

// Empty if the process exited or is still running.
std::string JobRecorder::cause_of_death(Member& member, const ProcessWatch::Fate& fate,
                                        bool was_in_span) {
  // A loader dismisses its workers in the middle of batches that nobody will ask for.
  const bool may_be_dismissed = member.recorder.source().metadata.contains("loader_worker");
  if (may_be_dismissed && (!fate.wait_status || exit_status_of(*fate.wait_status) == 128 + SIGTERM))
    return {};
  if (fate.wait_status) return describe_death(*fate.wait_status);
  // A forked child leaves through _exit, which the probe cannot see.
  const bool seems_done = member.file.identity().forked != 0 && !was_in_span;
  if (fate.is_running || seems_done || member.file.view().header->exited != 0) return {};
  return "was killed or crashed";
}

// Stands for the command where it has no spool, or has something to report beyond its spool.
trace::Source& JobRecorder::command_source() {
  trace::Catalog& catalog = sink_->catalog();
  if (!command_source_) {
    command_source_ = add_source(catalog, command_, settings_.keeps_arguments);
    family_.add(*command_source_, command_, {});
  }
  return catalog.sources[*command_source_];
}

// A loader's workers stay for as long as their loader, which may be used again after a block.
void JobRecorder::await_stragglers() {
  const auto may_end = [this](Member& member) {
    return !settings_.is_block || !trace::is_loader_worker(member.recorder.source());
  };
  const auto deadline = std::chrono::steady_clock::now() + grace_for_stragglers;
  poll();
  while (std::ranges::any_of(members_, may_end) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(10ms);
    poll();
  }
}

void JobRecorder::finish(std::optional<int> wait_status) {
  command_status_ = wait_status;
  if (settings_.is_block) stacks_.end_at(now_ns());
  await_stragglers();
  finish_samples();
  for (Member& member : members_) {
    machine_.remove(member.recorder.source_id());
    member.recorder.finish();
    trace::Source& source = member.recorder.source();
    end_source(source, "");
    if (settings_.is_block) continue;
    trace::note_unseen_end(source);
    source.note(trace::HealthCause::outlived_command, 1,
                failure_of(source.pid, "was still running when the command ended"));
  }
  retired_.splice(retired_.end(), members_);

  if (folder_->was_removed()) note_removal_of_folder();
  const std::string cause = death_is_recorded_ || !wait_status ? "" : describe_death(*wait_status);
  // A launcher that never loads the probe may be the only process that knows of a failure.
  const auto& sources = sink_->catalog().sources;
  const bool failed_unseen =
      wait_status.value_or(0) != 0 && std::ranges::none_of(sources, [this](const auto& source) {
        return source.pid == command_.pid ||
               std::ranges::count(issues_of(source), trace::Severity::failure,
                                  &trace::HealthIssue::severity) > 0;
      });
  if (command_source_ || !found_probe_ || !cause.empty() || failed_unseen) {
    end_source(command_source(), failure_of(command_.pid, cause));
  }
  for (trace::Source& source : sink_->catalog().sources) {
    if (wait_status && source.pid == command_.pid) {
      source.exit_status = exit_status_of(*wait_status);
    }
  }
  note_sampling_problem();
  family_.settle();
  if (wait_status == 0) excuse_helpers(sink_->catalog(), command_.pid);
}

}  // namespace stepscope::recorder
