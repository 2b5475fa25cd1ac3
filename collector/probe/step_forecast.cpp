#include "collector/probe/step_forecast.h"

#include <algorithm>

namespace stepscope::probe {

StepForecast::Effect StepForecast::see(const StepTracker::Report& report) {
  const bool is_batch = report.source == spool::loader_source;
  const bool restarts = !is_batch && !is_counted_;
  if (restarts) {
    *this = {};
    is_counted_ = true;
  }
  if ((is_batch && is_counted_) || report.number < number_) return Effect::none;
  if (report.number == number_) {
    ++reports_;
  } else {
    if (number_ >= 0) earlier_reports_[number_ % earlier_reports_.size()] = reports_;
    number_ = report.number;
    reports_ = 1;
  }
  return restarts ? Effect::restarts : Effect::ends_or_extends_step;
}

StepForecast::Steps StepForecast::running() const {
  const int most = std::ranges::max(earlier_reports_);
  int fewest = most;
  for (const int reports : earlier_reports_) {
    if (reports > 0) fewest = std::min(fewest, reports);
  }
  return {number_ + (reports_ >= most ? 1 : 0), number_ + (reports_ >= fewest ? 1 : 0)};
}

}  // namespace stepscope::probe
