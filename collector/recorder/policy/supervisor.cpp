#include "collector/recorder/policy/supervisor.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "base/error.h"
#include "base/statistics.h"
#include "collector/recorder/policy/recorder_line.h"
#include "trace/model/catalog_renewal.h"
#include "trace/model/removed_detail.h"

namespace stepscope::recorder {
namespace {

constexpr std::chrono::milliseconds commit_interval{500};
constexpr std::int64_t bytes_per_event = 32;
constexpr std::size_t recent_steps = 15;
// Texts, sites and argument sets. A job whose shapes repeat has fewer, and is never renewed.
constexpr std::size_t most_new_names = 1 << 16;
constexpr std::size_t most_stack_bytes = 64 << 20;

// For a program that calls the probe itself, and for a framework that is seen through hooks.
constexpr Prices native_prices{.event = 150, .summary = 2'000};
constexpr Prices hooked_prices{.event = 1'000, .summary = 70'000};

std::size_t count_names(const trace::Catalog& catalog) {
  return catalog.text_count() + catalog.site_count() + catalog.arguments_count();
}

std::uint32_t in_plan_units(double share) {
  return static_cast<std::uint32_t>(std::ceil(share * spool::Plan::whole_share));
}

}  // namespace

void DetailLimits::check() const {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw std::invalid_argument{rule};
  };
  const auto [least, most] = std::minmax(
      {schedule.skip_first, schedule.wait, schedule.warmup, schedule.active, schedule.repeat});
  require(least >= 0 && most <= spool::Request::latest_first,
          "the steps of a schedule must be between 0 and 500 billion");
  require(schedule.active > 0 || most == 0, "a schedule needs 1 active step or more");
  require(schedule.active > 0 || !on_window, "only a schedule has windows, so give one too");
  require(!overhead || (*overhead >= 0 && *overhead <= 1), "the overhead must be from 0 to 100%");
  require(!overhead || schedule.active == 0,
          "a schedule and an overhead both choose the steps with detail; give only one");
  require(max_bytes >= smallest_size, "the size of a trace must be limited to 1 MB or more");
}

void DetailLimits::apply_to(spool::Plan& plan) const {
  plan.schedule = schedule;
  plan.has_budget = overhead.has_value();
  if (overhead) plan.share = in_plan_units(OverheadGovernor{*overhead}.share());
}

Supervisor::Supervisor(TraceFile& file, SpoolFolder& folder, const DetailLimits& limits,
                       WindowFiles::TellUser tell_user, std::int64_t first_step)
    : file_{&file},
      folder_{&folder},
      limits_{limits},
      tell_user_{std::move(tell_user)},
      first_step_{first_step},
      budget_bytes_{limits.max_bytes} {
  if (limits.overhead) governor_.emplace(*limits.overhead);
  if (limits.on_window) window_files_.emplace(file.absolute_path(), limits.on_window, tell_user_);
}

void Supervisor::keep_in_step_with(const JobMembership& job) {
  if (limits_.overhead) shared_budget_.emplace(job, *limits_.overhead);
}

void Supervisor::see_step(const trace::Step& step) {
  if (leading_step_ && leading_step_->source != step.source) {
    // Ranks keep pace with each other. A process that is far ahead has taken the training over.
    if (step.number <= leading_step_->number + 1) return;
  } else if (leading_step_ && step.number < leading_step_->number) {
    next_window_ = settled_steps_ = 0;  // The steps so far were only batches.
    if (governor_ && limits_.overhead) governor_.emplace(*limits_.overhead);
    rare_phases_ = {};
  }
  leading_step_ = step;
  recent_ns_.push_back(step.duration_ns);
  if (recent_ns_.size() > recent_steps) recent_ns_.pop_front();
}

void Supervisor::see_whole_step(const trace::Step& step, std::int64_t events) {
  if (!governor_ || !leading_step_ || leading_step_->source != step.source) return;
  const bool is_native = file_->writer().catalog().sources[step.source].framework == "stepscope";
  governor_->see(step, events, is_native ? native_prices : hooked_prices);
  const auto can_afford = std::bind_front(&OverheadGovernor::can_afford, &*governor_);
  if (const auto request = rare_phases_.see(step, can_afford))
    folder_->control().add_request(*request);
}

void Supervisor::see_gpu_time(const trace::Step& step) {
  if (governor_ && leading_step_ && leading_step_->source == step.source)
    governor_->see_gpu_time(step);
}

void Supervisor::steer() {
  spool::Control& control = folder_->control();
  if (leading_step_) {
    const std::int64_t done = leading_step_->number + 1;
    const std::int64_t gained = done - control.steps_done.exchange(done);
    // The latest step may be a slow one, and the job may just have become faster.
    const std::int64_t poll_ns = std::chrono::nanoseconds{poll_interval}.count();
    const std::int64_t usual_ns = lower_median({recent_ns_.begin(), recent_ns_.end()});
    control.step_ns = gained > 1 ? std::min(usual_ns, poll_ns / gained) : usual_ns;
  }
  if (governor_) {
    const std::uint32_t own = in_plan_units(governor_->share());
    const auto [from, to, step] =
        shared_budget_ ? shared_budget_->share(own, control.steps_done, control.step_ns)
                       : ShareChange::at_once(own);
    control.plan.change_share(from, to, step);
  }
  ++control.polls;
}

bool Supervisor::is_commit_due() const {
  return Clock::now() >= next_commit_ ||
         file_->writer().uncommitted_events() > budget_bytes_ / 16 / bytes_per_event;
}

void Supervisor::keep_within_size() {
  trace::Writer& writer = file_->writer();
  if (file_->is_deleted()) writer.abandon(file_->path().string() + ": the trace was deleted");
  budget_bytes_ = std::min(limits_.max_bytes, file_->room_bytes());
  const auto [removed_events, fits] =
      writer.keep_within(budget_bytes_, requests_in(folder_->control().plan));
  auto& sources = writer.catalog().sources;
  if (removed_events > 0 && !limits_.overhead && limits_.schedule.active == 0)
    std::ranges::for_each(sources, trace::note_had_all_detail);
  if (budget_bytes_ < limits_.max_bytes && removed_events > 0 && sources.size() > 0) {
    sources.begin()->note(trace::HealthCause::detail_removed, removed_events,
                          "the disk is nearly full, so detail went before the size limit");
  }
  if (!fits && !std::exchange(has_told_of_size_, true))
    tell_user_(
        "the trace has too little room even for the job's processes, threads and live blocks; "
        "they are still kept");
}

bool Supervisor::is_renewal_due() const {
  return count_names(file_->writer().catalog()) > 2 * kept_names_ + most_new_names ||
         stack_bytes_ > most_stack_bytes;
}

void Supervisor::renew_catalog(const std::function<void(trace::CatalogRenewal&)>& keep_names) {
  trace::Writer& writer = file_->writer();
  trace::CatalogRenewal renewal{writer.catalog()};
  keep_names(renewal);
  writer.follow(renewal);
  kept_names_ = count_names(writer.catalog());
  stack_bytes_ = 0;
}

bool Supervisor::commit(std::span<const trace::Span> open_spans) {
  trace::Writer& writer = file_->writer();
  spool::Control& control = folder_->control();
  next_commit_ = Clock::now() + commit_interval;
  folder_->touch();
  answer_letter(file_->absolute_path(), control);
  writer.show_open_spans(open_spans);
  keep_within_size();
  if (!writer.commit()) return false;
  if (const auto loss = writer.loss()) {
    governor_.reset();
    control.plan.change_share(0, 0, 0);
    // Whoever waits for a capture then looks for its steps, and finds none.
    control.steps_committed = control.steps_done.load();
    if (!std::exchange(has_told_of_failure_, true))
      tell_user_(loss->cause + "; the job goes on unrecorded");
    return true;
  }
  if (Clock::now() < next_settling_) return true;
  next_settling_ = next_commit_;
  control.steps_committed = std::exchange(settled_steps_, control.steps_done);
  hand_out_windows(control.steps_committed, false);
  return true;
}

void Supervisor::hand_out_windows(std::int64_t steps_done, bool is_last) {
  const spool::Schedule& schedule = limits_.schedule;
  for (; window_files_ && (schedule.repeat == 0 || next_window_ < schedule.repeat);
       ++next_window_) {
    const std::int64_t end =
        first_step_ + schedule.skip_first + (next_window_ + 1) * schedule.cycle();
    const std::int64_t first = end - schedule.active;
    if (steps_done < (is_last ? first + 1 : end)) return;
    window_files_->add({first, std::min(end, steps_done) - 1});
  }
}

void Supervisor::finish() {
  trace::Writer& writer = file_->writer();
  writer.show_open_spans({});
  keep_within_size();
  // The callbacks may take long, and their reading would keep finish() from ending the log.
  if (window_files_) writer.commit();
  window_files_.reset();
  writer.finish();
  if (const auto loss = writer.loss()) {
    throw Error{loss->cause + "; " + std::to_string(loss->steps) + " steps and " +
                std::to_string(loss->events) + " events went unrecorded"};
  }
  if (!leading_step_) return;
  folder_->control().steps_committed = leading_step_->number + 1;
  const spool::Schedule& schedule = limits_.schedule;
  const std::int64_t steps = leading_step_->number + 1 - first_step_;
  if (const std::int64_t before = schedule.skip_first + schedule.wait + schedule.warmup;
      schedule.active > 0 && steps <= before) {
    tell_user_("no step has detail: the job ended after " + std::to_string(steps) +
               " steps, and the schedule's first window comes after " + std::to_string(before));
  }
  if (!limits_.on_window) return;
  // Only finish() waits for a reader, so only now are the last windows sure to be in the file.
  window_files_.emplace(file_->absolute_path(), limits_.on_window, tell_user_);
  hand_out_windows(leading_step_->number + 1, true);
  window_files_.reset();
}

}  // namespace stepscope::recorder
