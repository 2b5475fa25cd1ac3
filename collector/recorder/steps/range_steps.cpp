#include "collector/recorder/steps/range_steps.h"

#include <algorithm>
#include <limits>

#include "base/intervals.h"
#include "trace/model/process_facts.h"
#include "trace/model/range_steps.h"

namespace stepscope::recorder {
namespace {

// A pattern that never matches must not make the recorder grow with the job.
constexpr std::size_t most_kept_waits = 1 << 16;

}  // namespace

bool RangeSteps::matches(trace::SiteId site) {
  const auto index = static_cast<std::size_t>(site);
  if (index >= site_matches_.size()) site_matches_.resize(index + 1);
  std::optional<bool>& known = site_matches_[index];
  if (!known) {
    const trace::Catalog& catalog = sink_->catalog();
    known = catalog[site].kind == trace::Kind::range && wanted_->matches(catalog.name(site));
  }
  return *known;
}

bool RangeSteps::see_span(const trace::Span& span) {
  if (!matches(span.site)) return false;
  has_begun_ = true;
  ranges_.insert(std::ranges::upper_bound(ranges_, span.end_ns(), {}, &Range::end_ns),
                 {span.start_ns, span.end_ns()});
  return true;
}

void RangeSteps::see_wait(std::int64_t trace::Step::* cause, std::int64_t start_ns,
                          std::int64_t end_ns) {
  if (waits_.size() == most_kept_waits) waits_.pop_front();
  waits_.push_back({cause, start_ns, end_ns});
}

void RangeSteps::see_memory(std::int64_t time_ns, std::int64_t live_bytes) {
  while (!ranges_.empty() && ranges_.front().end_ns < time_ns) write_next();
  if (!levels_.empty()) levels_.back().until_ns = time_ns;
  while (!levels_.empty() && levels_.back().bytes <= live_bytes) levels_.pop_back();
  levels_.push_back({std::numeric_limits<std::int64_t>::max(), live_bytes});
}

void RangeSteps::write_settled() {
  while (!ranges_.empty() && ranges_.front().is_settled) write_next();
  for (Range& range : ranges_) range.is_settled = true;
}

void RangeSteps::write_next() {
  const Range range = ranges_.front();
  ranges_.pop_front();
  if (range.start_ns < written_until_ns_) {
    sink_->catalog().sources[source_].note(trace::HealthCause::repaired_input, 1,
                                           trace::ranges_overlapped);
    return;
  }
  trace::Step step{.number = next_number_++,
                   .start_ns = range.start_ns,
                   .duration_ns = range.end_ns - range.start_ns,
                   .source = source_};
  sum_up(step);
  sink_->add(step);
  trace::note_step(sink_->catalog().sources[source_], step);
  written_until_ns_ = range.end_ns;
}

void RangeSteps::sum_up(trace::Step& step) {
  while (!levels_.empty() && levels_.front().until_ns <= step.start_ns) levels_.pop_front();
  if (!levels_.empty()) step.peak_bytes = levels_.front().bytes;

  // Time is charged once, though a loader may wrap another and a compile may hold others.
  for (auto first = waits_.begin(); first != waits_.end(); ++first) {
    if (step.*first->cause != trace::absent) continue;
    std::vector<Interval> times;
    for (const Wait& wait : std::ranges::subrange{first, waits_.end()}) {
      if (wait.cause == first->cause) times.push_back({wait.start_ns, wait.end_ns});
    }
    step.*first->cause = Coverage{std::move(times)}.overlap_ns(interval_of(step));
  }
  std::erase_if(waits_, [&](const Wait& wait) { return wait.end_ns <= step.end_ns(); });
}

}  // namespace stepscope::recorder
