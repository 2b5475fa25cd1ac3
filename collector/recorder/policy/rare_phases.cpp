#include "collector/recorder/policy/rare_phases.h"

#include <utility>

namespace stepscope::recorder {
namespace {

constexpr std::int64_t long_ratio = 3;
// A phase that goes by the clock cannot be foretold.
constexpr int most_attempts = 4;

}  // namespace

std::optional<spool::Request> RarePhases::see(const trace::Step& step,
                                              const std::function<bool(std::int64_t)>& can_afford) {
  const bool is_pause = step.evaluation_ns > 0 || step.checkpoint_ns > 0;
  const bool is_long = usual_ns_ > 0 && step.duration_ns > long_ratio * usual_ns_;
  if (!is_long && !is_pause) usual_ns_ = step.duration_ns;
  // What comes before the first update need not be what comes later.
  if (step.number == 0) return std::nullopt;

  const std::array holds{step.evaluation_ns > 0, step.checkpoint_ns > 0,
                         is_long && !is_pause && step.compile_ns <= 0};
  std::optional<spool::Request> request;
  for (std::size_t at = 0; at < phases_.size(); ++at) {
    if (!holds.at(at)) continue;
    Phase& phase = phases_.at(at);
    const std::int64_t distance = step.number - std::exchange(phase.latest_step, step.number);
    const bool counts = std::exchange(phase.distance, distance) == distance || !phase.needs_beat;
    phase.has_had_detail |= step.has_detail && counts;
    if (request || !counts || phase.has_had_detail || phase.attempts == most_attempts) continue;
    if (!can_afford(step.duration_ns + (spool::Plan::window_steps - 1) * usual_ns_)) continue;
    ++phase.attempts;
    // From a step early, since the first distance is one too long if the loop counts from 0.
    request = spool::Request::of(step.number + distance - 1, spool::Plan::window_steps);
  }
  return request;
}

}  // namespace stepscope::recorder
