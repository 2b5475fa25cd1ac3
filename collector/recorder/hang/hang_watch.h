#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "collector/recorder/hang/job_board.h"
#include "collector/recorder/hang/process_observer.h"
#include "collector/recorder/hang/stall_clock.h"

namespace stepscope::recorder {

// Tells the user the verdict that the job's traces give. No method but `finish` waits.
class VerdictTeller {
 public:
  enum class Outcome : std::uint8_t { pending, told, no_hang, failed };

  virtual ~VerdictTeller() = default;
  virtual void start() = 0;
  virtual Outcome outcome() = 0;
  // Waits a little for the outcome, and then gives up.
  virtual Outcome finish() = 0;
};

// Notices that a job hangs, keeps where its processes stand, and takes that back if it goes on.
//
// An alarm lasts from when the standstills are stored until the job goes on or its ranks are gone.
// A job that is ended by a timeout or by Ctrl-C stirs too: calls return, and a checkpoint may be
// saved. So only two steps, lasting progress inside the loop, or a clean end count as going on.
//
// Where a job has several recorders, each posts the signs that it sees, so that a pause on one rank
// excuses the waiting of all others. The first to lose patience posts that, and all store their
// standstills. Whoever posted last tells the verdict.
class HangWatch {
 public:
  struct Options {
    std::optional<std::int64_t> patience_ns;
    VerdictTeller* teller = nullptr;
    std::function<void(std::string_view)> tell_user;
    std::filesystem::path board_stem;
    std::function<bool()> has_peers;  // Whether others record some of the job's ranks.
    // What the user started, which a detached recorder does not stop with.
    pid_t front_pid = 0;
    StepRange* step_range = nullptr;
  };

  HangWatch(trace::Catalog& catalog, Options options);

  void introduce(sampler::Announcement python);
  void add(ProcessRecorder& recorder);
  // Call it once the source says how the process has ended, and while its recorder lives.
  void remove(trace::SourceId source);
  void see_step(const trace::Step& step);

  // Call it after each drain of the spools.
  void poll(std::int64_t now_ns);
  bool needs_commit() const { return needs_commit_; }
  void see_commit() { needs_commit_ = false; }
  // `has_ended_well` if the command has succeeded, and nobody had asked it to end.
  void finish(bool has_ended_well, std::int64_t now_ns);

 private:
  using Topic = JobBoard::Topic;

  struct Alarm {
    struct Held {
      std::int64_t steps = 0;
      std::int64_t milestones = 0;
      bool is_rank = false;
      bool waits = false;  // For other ranks.
    };

    bool needs_proof = false;
    std::int64_t raised_ns = 0;
    std::int64_t waited_ns = 0;  // Before that.
    std::map<trace::SourceId, Held> held;
    std::optional<std::int64_t> tell_ns;  // When we are to tell the verdict.
    bool is_being_told = false;
    bool is_told = false;  // By any recorder.
    bool is_told_by_us = false;
    bool has_failure = false;
    bool has_waiter_left = false;
    bool has_awaited_moved = false;  // A rank that waited for nobody.
    std::optional<std::int64_t> first_progress_ns;
    std::int64_t last_progress_ns = 0;
  };

  void see(Sign sign);
  void look();
  void meet_first_rank();
  void exchange_news();
  void consider(Suspicion suspicion, bool is_ours);
  void raise_alarm(bool needs_proof);
  void note_movement(const ProcessObserver& observer);
  void check_for_timeout();
  void follow_alarm();
  void tell_verdict();
  void settle(VerdictTeller::Outcome outcome);
  std::int64_t steps_since_alarm() const;
  void take_back();

  trace::Catalog* catalog_;
  Options options_;
  StallClock clock_;
  JobBoard board_;
  std::map<trace::SourceId, ProcessObserver> observers_;
  std::map<pid_t, sampler::Announcement> unclaimed_pythons_;
  std::size_t most_unclaimed_pythons_ = 0;
  std::optional<Alarm> alarm_;
  bool needs_commit_ = false;

  std::int64_t now_ns_ = 0;
  bool has_no_new_step_ = false;  // Since the last poll.
  std::int64_t next_look_ns_ = 0;
  ProcessObserver::Look job_;  // Of all processes, at the latest look.

  std::int64_t next_exchange_ns_ = 0;
  Sign unposted_ = Sign::none;
  bool has_read_board_ = false;  // Since the last step.
  std::int64_t next_meeting_ns_ = 0;
  bool has_met_first_rank_ = false;
};

}  // namespace stepscope::recorder
