#include <stepscope/recorder.hpp>

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "collector/machine/machine_watch.h"
#include "collector/probe/spool/attach.h"
#include "collector/probe/spool/quiet_thread.h"
#include "collector/recorder/decode/process_recorder.h"
#include "collector/recorder/files/tidying.h"
#include "collector/recorder/launch/gpu_tracing.h"
#include "collector/recorder/policy/supervisor.h"

namespace stepscope {
namespace {

// This process's spool, for as long as we read it.
class Attached {
 public:
  Attached(const std::filesystem::path& path, std::size_t spool_bytes, const spool::Plan& plan) {
    const spool::AttachResult result = stepscope_private_attach(spool_bytes, &plan, &attachment_);
    if (result == spool::AttachResult::busy) {
      throw std::logic_error{"Recording: cannot start " + path.string() +
                             " while another recording is running"};
    }
    if (result == spool::AttachResult::no_memory) {
      throw std::runtime_error{"Recording: no memory for a spool of " +
                               std::to_string(spool_bytes) + " bytes"};
    }
  }
  ~Attached() { stepscope_private_detach(); }
  Attached(const Attached&) = delete;
  Attached& operator=(const Attached&) = delete;

  const spool::Attachment& get() const { return attachment_; }

 private:
  spool::Attachment attachment_;
};

void tell_user(std::string_view message) {
  std::fprintf(stderr, "stepscope: %.*s\n", static_cast<int>(message.size()), message.data());
}

recorder::DetailLimits limits_of(const RecordingOptions& options) {
  const auto& [skip_first, wait, warmup, active, repeat] = options.schedule;
  recorder::DetailLimits limits{.schedule = {skip_first, wait, warmup, active, repeat},
                                .overhead = options.overhead,
                                .max_bytes = options.max_bytes};
  if (options.on_window) {
    limits.on_window = [call = options.on_window](const auto& path, const trace::StepRange& steps) {
      call({path, steps.first, steps.last});
    };
  }
  try {
    limits.check();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument{std::string{"Recording: "} + error.what()};
  }
  return limits;
}

const spool::Plan& plan_in(recorder::SpoolFolder& folder, const recorder::DetailLimits& limits) {
  limits.apply_to(folder.control().plan);
  return folder.control().plan;
}

}  // namespace

class Recording::Session {
  using IfExists = recorder::TraceFile::IfExists;

 public:
  Session(const std::filesystem::path& path, const RecordingOptions& options)
      : limits_{limits_of(options)},
        file_{path, options.overwrite ? IfExists::replace : IfExists::fail,
              "set RecordingOptions::overwrite to replace it", tell_user},
        folder_{std::in_place, 0, file_.path()},
        attached_{path, options.spool_bytes, plan_in(*folder_, limits_)},
        sink_{&file_.start()},
        recorder_{*sink_,
                  attached_.get().view.header->identity,
                  attached_.get(),
                  spool::inside_reader,
                  {.see_step = [this](const trace::Step& step) { supervisor_.see_step(step); },
                   .see_whole_step =
                       [this](const trace::Step& step, std::int64_t events) {
                         supervisor_.see_whole_step(step, events);
                       },
                   .after_chunk = [this] { supervisor_.after_chunk(recorder_); }}},
        supervisor_{file_, *folder_, limits_, tell_user, attached_.get().steps_before},
        thread_{spool::start_without_signals<std::jthread>(
            [this](const std::stop_token& stop) { run(stop); })} {
    folder_->link_to_trace();
    // Adding old spools to their traces is left to `stepscope record`, outside any job.
    recorder::sweep_spool_places();
    // std::exit destroys no local variable, and so no Recording.
    [[maybe_unused]] static const int registered = std::atexit([] {
      if (Session* session = running.load(); session != nullptr && !session->is_inherited_by_fork())
        session->stop();
    });
    recorder::start_gpu_tracing();
    running = this;
  }

  const std::filesystem::path& path() const { return file_.path(); }
  bool is_inherited_by_fork() const { return getpid() != pid_; }

  void finish() {
    stop();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  static inline std::atomic<Session*> running = nullptr;

  void stop() {
    if (running.exchange(nullptr) != this) return;
    recorder::flush_gpu_tracing();
    stepscope_private_stop();
    recorder::pause_gpu_tracing();
    thread_.request_stop();
    thread_.join();
    folder_.reset();
    file_.release();
  }

  void run(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "stepscope");
    try {
      machine::MachineWatch machine{*sink_, {tell_user}};
      machine.add(
          {.process = {.pid = pid_,
                       .spool_bytes = std::ssize(std::as_bytes(attached_.get().view.chunks)),
                       .has_private_spool = std::getenv(spool::folder_variable) == nullptr},
           .source = recorder_.source_id(),
           .origin_ns = attached_.get().start.monotonic_ns,
           .thread = [this] { return recorder_.find_thread(pid_); }});
      std::mutex mutex;
      std::condition_variable_any alarm;
      std::unique_lock lock{mutex};
      while (!stop.stop_requested()) {
        const auto next_poll = std::chrono::steady_clock::now() + recorder::poll_interval;
        file_.keep_up();
        folder_->keep_up();
        recorder_.drain();
        machine.poll(spool::read_clock_ns(CLOCK_MONOTONIC));
        // The spool dies with this process, so there is no use in its waiting for a commit.
        recorder_.release();
        supervisor_.after_drain(recorder_);
        alarm.wait_until(lock, stop, next_poll, [] { return false; });
      }
      recorder_.drain();
      machine.remove(recorder_.source_id());
      recorder_.finish();
      recorder::end_source(recorder_.source(), "");
      supervisor_.finish();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  }

  pid_t pid_ = getpid();
  recorder::DetailLimits limits_;
  recorder::TraceFile file_;
  std::optional<recorder::SpoolFolder> folder_;  // For its control file.
  Attached attached_;
  trace::Sink* sink_;
  recorder::ProcessRecorder recorder_;
  recorder::Supervisor supervisor_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

Recording::Recording(const std::filesystem::path& path, const RecordingOptions& options)
    : session_{std::make_unique<Session>(recorder::expand_trace_name(path.native()), options)} {
  path_ = session_->path();
}

Recording::~Recording() { stop_and_report(); }

Recording::Recording(Recording&& other) noexcept = default;

Recording& Recording::operator=(Recording&& other) noexcept {
  if (this != &other) {
    stop_and_report();
    path_ = std::move(other.path_);
    session_ = std::move(other.session_);
  }
  return *this;
}

void Recording::stop() {
  std::unique_ptr<Session> session = std::move(session_);
  if (!session) return;
  if (session->is_inherited_by_fork()) {
    // The thread and the database are the parent's: even closing them here would do harm.
    [[maybe_unused]] const Session* abandoned = session.release();
    return;
  }
  session->finish();
}

void Recording::stop_and_report() noexcept {
  try {
    stop();
  } catch (const std::exception& error) {
    tell_user(error.what());
  }
}

}  // namespace stepscope
