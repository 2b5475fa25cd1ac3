#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "collector/recorder/files/trace_file.h"
#include "collector/recorder/policy/overhead_governor.h"
#include "collector/recorder/policy/rare_phases.h"
#include "collector/recorder/policy/shared_budget.h"
#include "collector/recorder/policy/window_files.h"
#include "collector/recorder/spool/spool_folder.h"

namespace stepscope::recorder {

// How much detail a recording has.
struct DetailLimits {
  static constexpr std::int64_t smallest_size = 1'000'000;

  // Throws std::invalid_argument, which names the setting.
  void check() const;
  // Before the job starts.
  void apply_to(spool::Plan& plan) const;

  spool::Schedule schedule;
  std::optional<double> overhead;  // As a part of the job's time.
  std::int64_t max_bytes = 1'000'000'000;
  WindowFiles::Callback on_window;
};

// Does what is due between two drains of the spools: it steers the plan, commits the trace within
// its size, frees the names that are no longer needed, and hands out the windows of a schedule.
class Supervisor {
 public:
  // `first_step` is the number from which the schedule counts.
  Supervisor(TraceFile& file, SpoolFolder& folder, const DetailLimits& limits,
             WindowFiles::TellUser tell_user, std::int64_t first_step = 0);

  // From then on an overhead budget chooses the same steps as it does for the job's other
  // recorders.
  void keep_in_step_with(const JobMembership& job);

  void see_step(const trace::Step& step);
  void see_whole_step(const trace::Step& step, std::int64_t events);
  void see_gpu_time(const trace::Step& step);

  // For a JobRecorder or a ProcessRecorder.
  void after_drain(auto& recorder) {
    steer();
    const bool is_pressed = recorder.holds_much();
    if (!is_pressed && !is_commit_due()) return;
    std::vector<trace::Span> open_spans;
    recorder.prepare_commit(open_spans);
    // Events are worth more than the chance to recover them.
    if (commit(open_spans) || is_pressed) recorder.release();
  }

  // As the settings' `after_chunk`. A whole spool may hold far more names than the catalog should.
  void after_chunk(auto& recorder) {
    if (is_renewal_due()) renew_catalog([&](auto& renewal) { recorder.keep_names(renewal); });
  }

  // A stack takes the room of many names, so it brings the renewal nearer by as much.
  void see_new_stack(std::size_t bytes) { stack_bytes_ += bytes; }

  // Throws Error, which counts the loss, if the trace could not all be written.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  void steer();
  bool is_commit_due() const;
  bool commit(std::span<const trace::Span> open_spans);
  void keep_within_size();
  bool is_renewal_due() const;
  void renew_catalog(const std::function<void(trace::CatalogRenewal&)>& keep_names);
  void hand_out_windows(std::int64_t steps_done, bool is_last);

  TraceFile* file_;
  SpoolFolder* folder_;
  DetailLimits limits_;
  WindowFiles::TellUser tell_user_;
  std::int64_t first_step_;
  std::optional<OverheadGovernor> governor_;
  RarePhases rare_phases_;
  std::optional<SharedBudget> shared_budget_;
  std::optional<trace::Step> leading_step_;  // The latest of the process that is furthest.
  std::deque<std::int64_t> recent_ns_;
  Clock::time_point next_commit_;
  std::int64_t budget_bytes_;
  std::size_t kept_names_ = 0;   // By the latest renewal.
  std::size_t stack_bytes_ = 0;  // Since then.
  bool has_told_of_size_ = false;
  bool has_told_of_failure_ = false;

  std::int64_t next_window_ = 0;
  // The GPU's records come late, so a window waits for a commit at least half a second after it.
  std::int64_t settled_steps_ = 0;
  Clock::time_point next_settling_;
  std::optional<WindowFiles> window_files_;
};

}  // namespace stepscope::recorder
