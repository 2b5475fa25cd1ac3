#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "trace/model/events.h"

namespace stepscope::recorder {

// Of each of these three, a job has the greatest that any of its processes has.

enum class Sign : std::uint8_t {
  none,
  busy,      // Something goes on that may be useful, and may as well go on for ever.
  progress,  // The job gets on.
};

// Where a process is in relation to its training loop.
enum class Place : std::uint8_t { outside, unknown, inside };

enum class Suspicion : std::uint8_t { none, needs_proof, hang };

// Measures how long a job has stood still, and decides how long is too long.
//
// The patience is ten times the slowest step. The first step of a process counts only until its
// second has ended, and no step counts with its pauses. A step far longer than the usual may have
// held a pause that nobody told us of, also on another rank. So it counts only with the longest
// time in which the job gave no sign.
class StallClock {
 public:
  static constexpr std::int64_t least_patience_ns = 10'000'000'000;

  // The user's patience, if any, takes the place of ours.
  explicit StallClock(std::optional<std::int64_t> patience_ns) : given_ns_{patience_ns} {}

  // With the time since the last call.
  void advance(std::int64_t elapsed_ns);
  void see_step(const trace::Step& step);
  void see_work(Sign sign);
  // A sign that had to be looked for, and so also explains the silence before it.
  void see_excuse(Sign sign);
  // If the steps that are running end after all, the patience becomes twice their silence.
  void see_alarm();
  void forget(trace::SourceId source) { paces_.erase(source); }

  Suspicion judge(Place place) const;

  // The same for all recorders of a job.
  std::int64_t base_ns() const { return given_ns_.value_or(least_patience_ns); }
  std::int64_t patience_ns() const;
  std::int64_t slowest_step_ns() const;
  std::int64_t since_step_ns() const { return since_step_ns_; }
  std::int64_t since_progress_ns() const { return since_progress_ns_; }

 private:
  struct Pace {
    std::int64_t number = trace::absent;
    std::deque<std::int64_t> recent_ns;
    std::int64_t first_ns = 0;
    std::int64_t slowest_ns = 0;  // After the first.
    std::int64_t silence_ns = 0;  // The longest in the running step.
    bool is_alarmed = false;
  };

  std::optional<std::int64_t> given_ns_;
  std::map<trace::SourceId, Pace> paces_;
  std::int64_t longest_false_alarm_ns_ = 0;
  std::int64_t since_step_ns_ = 0;
  std::int64_t since_progress_ns_ = 0;
  std::int64_t since_sign_ns_ = 0;
};

}  // namespace stepscope::recorder
