#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <set>

#include "collector/recorder/decode/process_recorder.h"
#include "collector/recorder/hang/stall_clock.h"
#include "collector/recorder/hang/system_signs.h"
#include "collector/sampler/inspector.h"
#include "trace/model/standstill.h"

namespace stepscope::recorder {

// Tells whether one process of a job is getting on, and where it stands.
//
// Its records are heard at every poll, which costs nothing. Its stacks and the kernel's counters
// are looked at only once the job has been without progress for a while. Work such as making
// tensors is no progress by itself, since an endless loop may do the same. It becomes progress in a
// pause, or where the stack varies as it does when a model runs.
class ProcessObserver {
 public:
  struct Look {
    Sign sign = Sign::none;
    Place place = Place::outside;
    bool waits_for_ranks = false;
    bool has_collectives = false;
    // Of a process that waits for other ranks: how far it had come by then.
    bool waits_after_forward = false;
    std::int64_t waits_after_evaluating = 0;
    bool sleeps_in_first_step = false;
  };

  // `step_range` may be null.
  ProcessObserver(ProcessRecorder& recorder, const trace::Catalog& catalog, StepRange* step_range);

  void introduce(sampler::Announcement python) { inspector_.emplace(std::move(python)); }
  void see_step(const trace::Step& step);
  // What its records have shown since the last call.
  Sign listen();
  // `watched` are the processes that have observers, and `job` is the latest look at all of them.
  void look(const std::set<pid_t>& watched, const Look& job, std::int64_t now_ns);
  const Look& last_look() const { return look_; }
  // As it is now, without what only the job's clock knows.
  trace::Standstill standstill(std::int64_t now_ns);

  ProcessRecorder& recorder() const { return *recorder_; }
  pid_t pid() const { return static_cast<pid_t>(recorder_->source().pid); }
  std::int64_t steps() const { return steps_; }

 private:
  // Where the loop's thread is.
  struct Position {
    trace::StandingThread thread;
    Place place = Place::outside;
    trace::Role pause = trace::Role::none;
    bool is_in_collective = false;
    bool is_in_backward = false;
  };

  bool is_worker() const;
  // It marks the loop's thread among `threads`.
  Position find_position(std::vector<trace::StandingThread>& threads,
                         const trace::CollectiveLog& log);
  // Returns whether one of them is part of a step.
  bool read_open_spans(Position& position);
  // The pause that it is in, where no span is open for one.
  trace::Role find_pause(const Position& position, std::string_view inner_stack) const;
  bool has_varied(const trace::StandingThread& thread);
  Sign find_sign(const Position& position, const Effort& effort);

  ProcessRecorder* recorder_;
  const trace::Catalog* catalog_;
  StepRange* step_range_;
  std::optional<sampler::Inspector> inspector_;
  std::int64_t steps_ = 0;
  std::optional<std::int64_t> last_step_;
  std::int64_t progress_ns_ = 0;  // On the source's clock.
  Look look_;
  bool is_behind_in_evaluation_ = false;  // Others have done more of it, and wait.
  Activity heard_;
  Activity looked_;
  // These three are since the last step.
  std::optional<Effort> effort_;
  std::deque<std::size_t> recent_stacks_;
  bool has_moved_bytes_ = false;
};

}  // namespace stepscope::recorder
