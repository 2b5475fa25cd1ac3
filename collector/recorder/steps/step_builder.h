#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/intervals.h"
#include "collector/probe/spool/records.h"
#include "collector/recorder/spool/resume_point.h"
#include "collector/recorder/steps/event_tally.h"
#include "collector/recorder/steps/gpu_pace.h"
#include "collector/recorder/steps/job_settings.h"
#include "collector/recorder/steps/range_steps.h"
#include "collector/recorder/steps/slow_step_ranges.h"
#include "collector/recorder/steps/step_series.h"
#include "trace/model/sink.h"

namespace stepscope::recorder {

// Makes the steps of one process, with their summaries, and counts each source's reports.
class StepBuilder {
 public:
  // Once a range matches the settings' `step_range`, such ranges are the only steps.
  StepBuilder(trace::Sink& sink, trace::SourceId source, const JobSettings& settings);

  void save(ResumePoint& point) const;
  void resume(const ResumePoint& point);

  // The framework does not tell which operators only set a model up.
  void expect_setup_of_any_kind() { setup_is_marked_ = false; }

  // These three come in any order, but before the reports that follow them.
  void see_span(const trace::Span& span);
  void write_if_step_is_slow(const trace::Span& range) { slow_step_ranges_.hold(range); }
  void see_compile(const trace::Compile& compile);
  void see_gpu_done(std::int64_t queued_ns, std::int64_t done_ns) {
    gpu_pace_.see_done(queued_ns, done_ns);
  }
  // These come late, and count for the next step with detail.
  void see_gpu_record() { ++gpu_records_; }
  // These two come in the order in which they happened.
  void see_memory(std::int64_t time_ns, std::int64_t live_bytes);
  void see_report(const spool::StepRecord& report, std::int64_t time_ns, std::string_view name);

  // Writes the latest step as it stands. A later report of its number replaces it.
  void write_latest();
  void finish();
  void keep_names(trace::CatalogRenewal& renewal);

 private:
  // The times that go into one field of a summary, and that no step has been charged with yet.
  struct Waits {
    trace::Role role;
    StepSeries::Cause cause;
    std::deque<Interval> by_end;
  };

  Waits* waits_of(trace::Role role);

  bool begins_training(const trace::Span& span) const;
  void see_range(const trace::Span& span);
  bool ranges_are_steps() const { return ranges_ && ranges_->has_begun(); }

  void add_wait(Waits& waits, Interval wait);
  void charge(Waits& waits, std::int64_t until_ns);

  void begin(StepSeries& series, std::int64_t report_ns) const;
  void write(const trace::Step& step);
  void write_gpu_times(const std::vector<trace::Step>& steps);
  void write_whole(const trace::Step& step);
  void withdraw(std::optional<trace::Step>& first);
  void count(std::uint32_t step_source, std::string_view name);

  trace::Sink* sink_;
  trace::SourceId source_;
  SeeStep see_step_;
  SeeWholeStep see_whole_step_;
  SeeStep see_gpu_time_;
  SeeStep see_range_;
  std::int64_t seen_ranges_ = 0;
  EventTally events_;
  std::int64_t gpu_records_ = 0;
  GpuPace gpu_pace_;
  StepSeries counted_;
  StepSeries batches_;
  std::optional<RangeSteps> ranges_;
  SlowStepRanges slow_step_ranges_;
  // What to withdraw when the latest step changes, and when the batches stop being the steps.
  std::optional<trace::Step> written_latest_;
  std::optional<trace::Step> first_batch_step_;
  std::array<Waits, 5> waits_{
      {{trace::Role::loader_wait, &trace::Step::loader_wait_ns},
       {trace::Role::compile, &trace::Step::compile_ns},
       {trace::Role::garbage_collection, &trace::Step::garbage_collection_ns},
       {trace::Role::checkpoint, &trace::Step::checkpoint_ns},
       {trace::Role::evaluation, &trace::Step::evaluation_ns}}};

  std::optional<std::int64_t> first_span_ns_;
  std::optional<std::int64_t> first_work_ns_;  // The first batch request or forward operator.
  bool setup_is_marked_ = true;
  std::int64_t peak_bytes_ = trace::absent;
  std::int64_t peak_since_work_bytes_ = trace::absent;

  std::unordered_map<std::uint32_t, std::size_t> source_rows_;
  std::unordered_map<std::string, int> name_uses_;
};

}  // namespace stepscope::recorder
