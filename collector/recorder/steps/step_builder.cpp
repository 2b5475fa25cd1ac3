#include "collector/recorder/steps/step_builder.h"

#include <algorithm>
#include <utility>

#include "trace/model/process_facts.h"

namespace stepscope::recorder {
namespace {

using trace::Role;

// A job that makes an optimizer per step must not make each commit slower than the last.
constexpr std::size_t most_listed_sources = 1000;
// For a process that waits and waits, and never steps.
constexpr std::size_t most_kept_waits = 1 << 20;
// No number that the probe gives to a source.
constexpr std::uint32_t range_source = ~0U;

void keep_earliest(std::optional<std::int64_t>& earliest_ns, std::int64_t time_ns) {
  earliest_ns = std::min(earliest_ns.value_or(time_ns), time_ns);
}

}  // namespace

StepBuilder::StepBuilder(trace::Sink& sink, trace::SourceId source, const JobSettings& settings)
    : sink_{&sink},
      source_{source},
      see_step_{settings.see_step},
      see_whole_step_{settings.see_whole_step},
      see_gpu_time_{settings.see_gpu_time},
      see_range_{settings.see_range},
      counted_{source},
      batches_{source},
      slow_step_ranges_{sink} {
  if (settings.step_range != nullptr) ranges_.emplace(sink, source, *settings.step_range);
}

void StepBuilder::save(ResumePoint& point) const {
  point.latest_step = written_latest_;
  point.steps_are_batches = !counted_.has_begun();
}

void StepBuilder::resume(const ResumePoint& point) {
  written_latest_ = point.latest_step;
  if (written_latest_) written_latest_->source = source_;
  counted_.resume(point.steps_are_batches ? std::nullopt : written_latest_);
  batches_.resume(point.steps_are_batches ? written_latest_ : std::nullopt);
  if (batches_.has_begun()) first_batch_step_ = {.source = source_};
}

void StepBuilder::write(const trace::Step& step) {
  sink_->add(step);
  trace::note_step(sink_->catalog().sources[source_], step);
  if (see_step_) see_step_(step);
}

// Filling, copying and viewing tensors is how a model is set up, long before its first step. Where
// any operator may be part of that, only a module or a phase of the loop shows training.
bool StepBuilder::begins_training(const trace::Span& span) const {
  const trace::Site& site = sink_->catalog()[span.site];
  if (site.role == Role::loader_wait) return true;
  if (!setup_is_marked_) {
    return span.module != trace::TextId{} || site.role == Role::compile ||
           site.role == Role::zero_grad || site.role == Role::backward_pass;
  }
  if (site.kind != trace::Kind::op) return false;
  return site.role != Role::fill && site.role != Role::copy && site.role != Role::view;
}

void StepBuilder::see_span(const trace::Span& span) {
  const trace::Site& site = sink_->catalog()[span.site];
  if (see_whole_step_) events_.add(span.end_ns());
  keep_earliest(first_span_ns_, span.start_ns);
  if (begins_training(span)) keep_earliest(first_work_ns_, span.start_ns);
  // The engine reports each of its compiles, which Triton does not.
  const bool is_reported = site.role == Role::compile && setup_is_marked_;
  if (Waits* waits = waits_of(site.role); waits && !is_reported)
    add_wait(*waits, interval_of(span));
  if (ranges_) see_range(span);
}

void StepBuilder::see_range(const trace::Span& span) {
  const bool is_first = !ranges_->has_begun();
  if (!ranges_->see_span(span)) return;
  if (is_first) sink_->withdraw_steps({.source = source_});
  count(range_source, ranges_->wanted().source_name());
  if (!see_range_) return;
  see_range_({.number = seen_ranges_++,
              .start_ns = span.start_ns,
              .duration_ns = span.duration_ns,
              .source = source_});
}

void StepBuilder::see_compile(const trace::Compile& compile) {
  add_wait(*waits_of(Role::compile), interval_of(compile));
}

StepBuilder::Waits* StepBuilder::waits_of(Role role) {
  auto* const found = std::ranges::find(waits_, role, &Waits::role);
  return found == waits_.end() ? nullptr : found;
}

void StepBuilder::add_wait(Waits& waits, Interval wait) {
  if (ranges_) ranges_->see_wait(waits.cause, wait.start_ns, wait.end_ns);
  if (ranges_are_steps()) return;
  std::deque<Interval>& kept = waits.by_end;
  if (kept.size() == most_kept_waits) kept.pop_front();
  kept.insert(std::ranges::upper_bound(kept, wait.end_ns, {}, &Interval::end_ns), wait);
}

// Time is charged once, though a loader may wrap another and a compile may hold others.
void StepBuilder::charge(Waits& waits, std::int64_t until_ns) {
  std::deque<Interval>& kept = waits.by_end;
  const auto later = std::ranges::upper_bound(kept, until_ns, {}, &Interval::end_ns);
  if (later == kept.begin()) return;
  // A model may be saved or tried before it is trained.
  const bool is_first = !counted_.has_begun() && !batches_.has_begun();
  const std::int64_t from_ns =
      is_first && trace::is_pause(waits.role) ? first_work_ns_.value_or(0) : 0;
  const std::int64_t duration_ns = Coverage{{kept.begin(), later}}.overlap_ns({from_ns, until_ns});
  kept.erase(kept.begin(), later);
  counted_.add_wait(waits.cause, duration_ns);
  batches_.add_wait(waits.cause, duration_ns);
}

void StepBuilder::see_memory(std::int64_t time_ns, std::int64_t live_bytes) {
  if (see_whole_step_) events_.add(time_ns);
  const bool is_working = first_work_ns_ && time_ns >= *first_work_ns_;
  peak_since_work_bytes_ = is_working ? std::max(peak_since_work_bytes_, live_bytes) : live_bytes;
  peak_bytes_ = std::max(peak_bytes_, live_bytes);
  counted_.add_memory(live_bytes);
  batches_.add_memory(live_bytes);
  if (ranges_) ranges_->see_memory(time_ns, live_bytes);
}

void StepBuilder::see_report(const spool::StepRecord& report, std::int64_t time_ns,
                             std::string_view name) {
  const bool is_of_new_source = !source_rows_.contains(report.source);
  count(report.source, name);
  if (ranges_are_steps()) return;
  for (Waits& waits : waits_) charge(waits, time_ns);

  const bool is_batch = report.source == spool::loader_source;
  if (is_batch && counted_.has_begun()) return;
  StepSeries& series = is_batch ? batches_ : counted_;
  if (!series.has_begun()) begin(series, time_ns);
  const StepSeries::Report seen{.number = report.number,
                                .time_ns = time_ns,
                                .is_first = report.is_first != 0,
                                .has_detail = report.lacks_detail == 0,
                                .is_of_new_source = is_of_new_source};
  if (const auto before = series.hand_over(seen)) write_whole(*before);
  const auto whole = series.report(seen);
  if (const auto latest = series.latest()) slow_step_ranges_.see(*latest);
  if (!is_batch) withdraw(first_batch_step_);
  if (!whole) return;
  write_whole(*whole);
  if (is_batch && !first_batch_step_) first_batch_step_ = whole;
}

void StepBuilder::write_whole(const trace::Step& step) {
  withdraw(written_latest_);
  write(step);
  gpu_pace_.see_whole_step(step);
  if (!see_whole_step_) return;
  const std::int64_t events = events_.take_until(step.end_ns());
  see_whole_step_(step, step.has_detail ? events + std::exchange(gpu_records_, 0) : 0);
}

void StepBuilder::withdraw(std::optional<trace::Step>& first) {
  if (!first) return;
  sink_->withdraw_steps(*first);
  first.reset();
  written_latest_.reset();
}

// A program with neither loader nor operators starts at its first span, or else with the recording.
void StepBuilder::begin(StepSeries& series, std::int64_t report_ns) const {
  if (first_work_ns_ && *first_work_ns_ <= report_ns) {
    series.begin(*first_work_ns_, peak_since_work_bytes_);
  } else {
    series.begin(first_span_ns_ && *first_span_ns_ <= report_ns ? *first_span_ns_ : 0, peak_bytes_);
  }
}

void StepBuilder::count(std::uint32_t step_source, std::string_view name) {
  auto& rows = sink_->catalog().sources[source_].step_sources;
  auto known = source_rows_.find(step_source);
  if (known == source_rows_.end()) {
    if (rows.size() == most_listed_sources) return;
    std::string label{name};
    if (const int uses = ++name_uses_[label]; uses > 1) label += " #" + std::to_string(uses);
    // A trace that is resumed has rows already.
    const auto row = std::ranges::find(rows, label, &trace::StepSource::name);
    known = source_rows_.emplace(step_source, row - rows.begin()).first;
    if (row == rows.end()) rows.push_back({.name = std::move(label)});
  }
  ++rows[known->second].count;
}

void StepBuilder::keep_names(trace::CatalogRenewal& renewal) {
  slow_step_ranges_.keep_names(renewal);
  if (ranges_) ranges_->forget_sites();
}

void StepBuilder::write_gpu_times(const std::vector<trace::Step>& steps) {
  for (const trace::Step& step : steps) {
    sink_->set_gpu_done(step);
    if (see_gpu_time_) see_gpu_time_(step);
  }
}

void StepBuilder::finish() {
  if (ranges_are_steps()) return;
  if (written_latest_) gpu_pace_.see_whole_step(*written_latest_);
  write_gpu_times(gpu_pace_.take_rest());
}

void StepBuilder::write_latest() {
  if (ranges_are_steps()) {
    ranges_->write_settled();
    return;
  }
  write_gpu_times(gpu_pace_.take_timed());
  const auto latest = (counted_.has_begun() ? counted_ : batches_).latest();
  if (latest == written_latest_) return;
  withdraw(written_latest_);
  if (latest) write(*latest);
  written_latest_ = latest;
}

}  // namespace stepscope::recorder
