#include "collector/recorder/steps/step_series.h"

#include <algorithm>
#include <array>
#include <utility>

namespace stepscope::recorder {
namespace {

constexpr std::array causes{&trace::Step::loader_wait_ns, &trace::Step::compile_ns,
                            &trace::Step::garbage_collection_ns, &trace::Step::checkpoint_ns,
                            &trace::Step::evaluation_ns};

void charge(trace::Step& step, StepSeries::Cause cause, std::int64_t wait_ns) {
  step.*cause = std::min(std::max<std::int64_t>(step.*cause, 0) + wait_ns, step.duration_ns);
}

}  // namespace

void StepSeries::begin(std::int64_t start_ns, std::int64_t peak_bytes) {
  start_ns_ = start_ns;
  peak_bytes_ = peak_bytes;
}

void StepSeries::resume(const std::optional<trace::Step>& latest) {
  is_resumed_ = true;
  latest_ = latest;
  latest_is_sound_ = latest.has_value();
  if (latest) start_ns_ = latest->end_ns();
}

void StepSeries::add_wait(Cause cause, std::int64_t duration_ns) {
  waits_.*cause = std::max<std::int64_t>(waits_.*cause, 0) + duration_ns;
}

void StepSeries::add_memory(std::int64_t live_bytes) {
  live_bytes_ = live_bytes;
  peak_bytes_ = std::max(peak_bytes_, live_bytes);
}

void StepSeries::see_stray(const Report& report) {
  if (!strays_) {
    strays_ = {.before = *latest_,
               .own = {.number = latest_->number + 1, .start_ns = start_ns_, .source = source_}};
  }
  trace::Step& own = strays_->own;
  own.duration_ns = std::max(own.duration_ns, report.time_ns - own.start_ns);
  own.has_detail &= report.has_detail;
  own.peak_bytes = std::max(own.peak_bytes, peak_bytes_);
  for (const Cause cause : causes) {
    if (waits_.*cause == trace::absent) continue;
    std::int64_t& uncharged_ns = strays_->uncharged.*cause;
    charge(own, cause, waits_.*cause - std::max<std::int64_t>(uncharged_ns, 0));
    uncharged_ns = report.number < latest_->number ? waits_.*cause : 0;
  }
}

std::optional<trace::Step> StepSeries::hand_over(const Report& report) {
  if (!strays_ || report.number - 1 != strays_->own.number) return std::nullopt;
  const Strays strays = *std::exchange(strays_, std::nullopt);
  for (const Cause cause : causes)
    waits_.*cause -= std::max<std::int64_t>(strays.uncharged.*cause, 0);
  latest_ = strays.own;
  start_ns_ = strays.own.end_ns();
  if (!std::exchange(latest_is_sound_, true)) return std::nullopt;
  return strays.before;
}

std::optional<trace::Step> StepSeries::report(const Report& report) {
  if (latest_ && report.number > latest_->number) {
    strays_.reset();
  } else if (latest_ && (strays_ || report.is_of_new_source || report.number < latest_->number)) {
    see_stray(report);
  }
  // A source that has fallen behind reports a step that later ones have already followed.
  if (latest_ ? report.number < latest_->number : !report.is_first) return std::nullopt;

  std::optional<trace::Step> whole;
  if (!latest_ || report.number > latest_->number) {
    whole = latest();
    // After lost reports, nothing tells where this step began.
    latest_is_sound_ =
        latest_ ? report.number - 1 == latest_->number : !is_resumed_ || report.number == 0;
    latest_ = {.number = report.number, .start_ns = start_ns_, .source = source_};
  }

  trace::Step& step = *latest_;
  start_ns_ = std::max(start_ns_, report.time_ns);
  step.duration_ns = start_ns_ - step.start_ns;
  step.has_detail &= report.has_detail;
  step.peak_bytes = std::max(step.peak_bytes, peak_bytes_);
  peak_bytes_ = live_bytes_;
  for (const Cause cause : causes) {
    if (waits_.*cause == trace::absent) continue;
    charge(step, cause, waits_.*cause);
    waits_.*cause = 0;
  }
  return whole;
}

}  // namespace stepscope::recorder
