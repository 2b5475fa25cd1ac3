#include "collector/recorder/hang/stall_clock.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/statistics.h"
#include "trace/model/standstill.h"

namespace stepscope::recorder {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;
constexpr std::int64_t steps_of_patience = 10;
constexpr std::size_t recent_steps = 15;
// A longer gap means that we were stopped or suspended, most likely together with the job.
constexpr std::int64_t longest_gap_ns = 2 * second_ns;

std::int64_t without_pauses_ns(const trace::Step& step) {
  std::int64_t duration_ns = step.duration_ns;
  for (const std::int64_t pause_ns : {step.compile_ns, step.checkpoint_ns, step.evaluation_ns})
    duration_ns -= std::clamp<std::int64_t>(pause_ns, 0, std::max<std::int64_t>(duration_ns, 0));
  return duration_ns;
}

}  // namespace

void StallClock::advance(std::int64_t elapsed_ns) {
  if (elapsed_ns > longest_gap_ns) elapsed_ns = second_ns / 10;
  since_step_ns_ += elapsed_ns;
  since_progress_ns_ += elapsed_ns;
  since_sign_ns_ += elapsed_ns;
  for (Pace& pace : paces_ | std::views::values)
    pace.silence_ns = std::max(pace.silence_ns, since_sign_ns_);
}

void StallClock::see_step(const trace::Step& step) {
  since_step_ns_ = since_progress_ns_ = since_sign_ns_ = 0;
  Pace& pace = paces_[step.source];
  if (step.number == pace.number) return;
  // The steps so far were only batches.
  if (step.number < pace.number) pace = {};
  const bool is_first = std::exchange(pace.number, step.number) == trace::absent;
  const std::int64_t silence_ns = std::exchange(pace.silence_ns, 0);
  const std::int64_t duration_ns = without_pauses_ns(step);
  pace.recent_ns.push_back(duration_ns);
  if (pace.recent_ns.size() > recent_steps) pace.recent_ns.pop_front();
  pace.first_ns = is_first ? duration_ns : 0;
  if (std::exchange(pace.is_alarmed, false)) {
    longest_false_alarm_ns_ = std::max(longest_false_alarm_ns_, silence_ns);
  } else if (!is_first && duration_ns > pace.slowest_ns) {
    const bool is_usual =
        duration_ns / 2 <= lower_median({pace.recent_ns.begin(), pace.recent_ns.end()});
    pace.slowest_ns = std::clamp(is_usual ? duration_ns : silence_ns, pace.slowest_ns, duration_ns);
  }
}

void StallClock::see_work(Sign sign) {
  if (sign >= Sign::busy) since_sign_ns_ = 0;
  if (sign == Sign::progress) since_progress_ns_ = 0;
}

void StallClock::see_excuse(Sign sign) {
  if (sign == Sign::none) return;
  see_work(sign);
  for (Pace& pace : paces_ | std::views::values) {
    if (!pace.is_alarmed) pace.silence_ns = 0;
  }
}

void StallClock::see_alarm() {
  for (Pace& pace : paces_ | std::views::values) pace.is_alarmed = true;
}

Suspicion StallClock::judge(Place place) const {
  const std::int64_t short_ns = patience_ns();
  if (since_progress_ns_ < short_ns) return Suspicion::none;
  const std::int64_t long_ns = std::max(trace::longest_idle_pause_ns, 3 * short_ns);
  const bool is_hang =
      (place == Place::inside && (since_sign_ns_ >= short_ns || since_progress_ns_ >= long_ns)) ||
      (place == Place::unknown && since_sign_ns_ >= long_ns);
  return is_hang ? Suspicion::hang : Suspicion::needs_proof;
}

std::int64_t StallClock::patience_ns() const {
  const std::int64_t by_steps_ns = given_ns_ ? 0 : steps_of_patience * slowest_step_ns();
  return std::max({base_ns(), by_steps_ns, 2 * longest_false_alarm_ns_});
}

std::int64_t StallClock::slowest_step_ns() const {
  std::int64_t slowest_ns = 0;
  for (const Pace& pace : paces_ | std::views::values)
    slowest_ns = std::max({slowest_ns, pace.first_ns, pace.slowest_ns});
  // The job may have scribbled on its spool.
  return std::min(slowest_ns, 1'000'000 * second_ns);
}

}  // namespace stepscope::recorder
