#pragma once

#include <pthread.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "collector/probe/mapping.h"
#include "collector/probe/sites.h"
#include "collector/probe/spool/attach.h"
#include "collector/probe/spool_writer.h"
#include "collector/probe/step_forecast.h"
#include "collector/probe/thread_state.h"

namespace stepscope::probe {

// What the threads of a process share. Its lock is for rare things: a new name, a new thread, a
// step. It is never destroyed and its spool's addresses stay valid, so events are safe during exit.
class Process {
 public:
  // The first call, which loading the library makes, joins `stepscope record` if that is running.
  static Process& get();

  stepscope_site site_of(const SiteKey& key);

  void describe(std::string_view key, std::string_view value);

  void watch_detail(DetailSwitch::Watcher watcher);
  // Whether the running step or the next has detail.
  bool expects_detail();

  // `count` is given the StepTracker and returns its Report.
  template <class Count>
  void report_step(std::string_view source_name, Count count) {
    const stepscope_site name = site_of({.name = source_name});
    const std::scoped_lock lock{mutex_};
    if (open_spool()) write_step(name, count(steps_));
  }

  // Only for a thread that is recording.
  template <class Record>
  void write_reserved(const Record& record, std::span<const std::byte> tail) {
    const std::scoped_lock lock{mutex_};
    if (session_ && !session_->reserved_lane.append(record, tail)) session_->spool.count_drop();
  }

  // Null if there is no spool or no memory.
  ThreadState* adopt_thread() noexcept;
  static void name_thread(std::string_view name);

  spool::AttachResult attach(std::size_t bytes, const spool::Plan* plan,
                             spool::Attachment& attachment);
  void stop();
  void detach();
  void mark_exit();

  // For a recorder outside that comes and goes while the process runs. Each gets a new spool, and
  // steps and facts start over. Joining fails while another recording is running, or without room.
  bool join(const char* folder, std::size_t bytes);
  void leave();

 private:
  Process();

  void release_thread(ThreadState& state);
  void start_over_in_child();

  // These need the lock.
  bool open_spool();
  void use_mapping(std::span<std::byte> mapping);
  void close_spool();
  void update_recording_flag();
  spool::Detail planned_detail(std::int64_t steps_ahead = 0) const;
  void update_detail(std::uint64_t ticks);
  void publish_fact(const std::string& key, const std::string& value);
  void publish_all();
  void publish_sites();
  void write_step(stepscope_site name, const StepTracker::Report& report);

  enum class Inside { detached, recording, stopped };

  // All that a forked child makes anew.
  struct Session {
    explicit Session(std::span<std::byte> mapping) : spool{mapping} {}

    Spool spool;
    ChunkWriter reserved_lane{spool, spool::Lane::reserved};
    std::size_t thread_states = 0;
    std::uint32_t threads = 0;
    ThreadState* idle_states = nullptr;
    Inside inside = Inside::detached;
    const spool::Plan* inside_plan = nullptr;
    std::int64_t inside_first_step = 0;
    std::optional<bool> published_detail;
    // Whether detail has been off since the last report of a step, and since the start.
    bool step_has_gap = false;
    bool run_has_gap = false;
    std::uint64_t dropped_at_report = 0;
    bool is_recorder_behind = false;  // As of the last report of a step.
  };

  std::optional<Session> session_;
  SpoolAddresses addresses_;
  std::mutex mutex_;
  std::map<std::string, std::string> facts_;
  Sites sites_;
  StepTracker steps_;
  StepForecast forecast_;
  DetailSwitch detail_;
  const spool::Plan* outside_plan_ = nullptr;
  std::string spool_folder_;  // Empty unless `stepscope record` wants this process.
  std::size_t spool_bytes_ = spool::default_bytes;
  pthread_key_t thread_exit_key_{};
  bool forked_ = false;
};

// The initial-exec model makes this one load. Loaders keep room for a few such bytes in libraries
// that are opened late.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState* this_thread_state;

// Null if the thread has had no event in the latest spool.
inline ThreadState* current_thread() {
  ThreadState* state = this_thread_state;
  return state != nullptr && state->is_current() ? state : nullptr;
}

// Null if nothing records.
inline ThreadState* recording_thread() {
  if (!stepscope_is_recording()) return nullptr;
  if (ThreadState* state = current_thread()) [[likely]]
    return state;
  return Process::get().adopt_thread();
}

}  // namespace stepscope::probe
