#include "collector/recorder/hang/hang_watch.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ranges>
#include <utility>

#include "trace/model/ending.h"
#include "trace/model/process_facts.h"

namespace stepscope::recorder {
namespace {

constexpr std::int64_t second_ns = 1'000'000'000;
constexpr std::int64_t looks_in_patience = 40;
constexpr std::int64_t exchanges_in_patience = 10;
// For the other recorders to store their standstills, once they have read the board.
constexpr std::int64_t storing_ns = second_ns;
constexpr std::int64_t lasting_progress_ns = 2 * second_ns;

std::string seconds_of(std::int64_t duration_ns) {
  return std::to_string((duration_ns + second_ns / 2) / second_ns) + " s";
}

std::int64_t exchange_interval_ns(const StallClock& clock) {
  return std::min(clock.base_ns() / exchanges_in_patience, second_ns);
}

}  // namespace

HangWatch::HangWatch(trace::Catalog& catalog, Options options)
    : catalog_{&catalog},
      options_{std::move(options)},
      clock_{options_.patience_ns},
      board_{options_.board_stem} {}

void HangWatch::introduce(sampler::Announcement python) {
  const pid_t pid = python.python.pid;
  for (ProcessObserver& observer : observers_ | std::views::values) {
    if (observer.pid() == pid) observer.introduce(python);
  }
  // It may yet load the probe, or have gone on as another program whose spool is still to come.
  unclaimed_pythons_.insert_or_assign(pid, std::move(python));
  if (unclaimed_pythons_.size() <= most_unclaimed_pythons_) return;
  std::erase_if(unclaimed_pythons_, [](const auto& each) { return kill(each.first, 0) != 0; });
  most_unclaimed_pythons_ = 2 * unclaimed_pythons_.size();
}

void HangWatch::add(ProcessRecorder& recorder) {
  ProcessObserver& observer =
      observers_.try_emplace(recorder.source_id(), recorder, *catalog_, options_.step_range)
          .first->second;
  if (auto python = unclaimed_pythons_.extract(observer.pid()))
    observer.introduce(std::move(python.mapped()));
}

void HangWatch::remove(trace::SourceId source) {
  const auto observer = observers_.extract(source);
  clock_.forget(source);
  if (!observer || !alarm_ || !alarm_->held.contains(source)) return;
  const Alarm::Held& held = alarm_->held.at(source);
  const trace::Source& ended = catalog_->sources[source];
  alarm_->has_failure |= held.is_rank && (!ended.finished || ended.exit_status > 0);
  const std::optional<trace::Failure> failure = trace::read_ending(ended).failure;
  alarm_->has_failure |= failure && failure->kind == trace::Failure::Kind::timeout;
  alarm_->has_waiter_left |= held.waits && observer.mapped().steps() == held.steps;
  note_movement(observer.mapped());
}

void HangWatch::see_step(const trace::Step& step) {
  const auto observer = observers_.find(step.source);
  if (observer == observers_.end()) return;
  observer->second.see_step(step);
  clock_.see_step(step);
  has_no_new_step_ = has_read_board_ = false;
}

void HangWatch::poll(std::int64_t now_ns) {
  const std::int64_t before_ns = std::exchange(now_ns_, now_ns);
  if (std::exchange(has_no_new_step_, true)) clock_.advance(now_ns - before_ns);
  for (ProcessObserver& observer : observers_ | std::views::values) {
    const Sign sign = observer.listen();
    clock_.see_work(sign);
    see(sign);
  }
  const std::int64_t interval_ns = clock_.patience_ns() / looks_in_patience;
  const bool is_stalled = clock_.since_step_ns() >= 2 * exchange_interval_ns(clock_);
  const bool may_post = is_stalled && options_.has_peers();
  const bool is_curious = clock_.since_progress_ns() >= 2 * interval_ns || may_post || alarm_;
  if (is_curious && now_ns >= next_look_ns_) {
    next_look_ns_ = now_ns + std::min(interval_ns, second_ns);
    look();
    const Suspicion suspicion = clock_.judge(job_.place);
    if (may_post && (now_ns >= next_exchange_ns_ || (suspicion != Suspicion::none && !alarm_)))
      exchange_news();
    consider(clock_.judge(job_.place), true);
  }
  if (!has_met_first_rank_ && now_ns >= next_meeting_ns_ && options_.has_peers()) meet_first_rank();
  if (alarm_) follow_alarm();
}

// A sign of our own processes.
void HangWatch::see(Sign sign) {
  unposted_ = std::max(unposted_, sign);
  if (!alarm_ || sign != Sign::progress) return;
  if (!alarm_->first_progress_ns) alarm_->first_progress_ns = now_ns_;
  alarm_->last_progress_ns = now_ns_;
}

void HangWatch::look() {
  std::set<pid_t> watched{getpid()};  // The recorder of a block is a child of its job.
  for (const ProcessObserver& observer : observers_ | std::views::values)
    watched.insert(observer.pid());
  const ProcessObserver::Look before = std::exchange(job_, {.waits_for_ranks = true});
  for (ProcessObserver& observer : observers_ | std::views::values) {
    observer.look(watched, before, now_ns_);
    const ProcessObserver::Look& each = observer.last_look();
    job_.sign = std::max(job_.sign, each.sign);
    job_.place = std::max(job_.place, each.place);
    job_.has_collectives |= each.has_collectives;
    job_.waits_for_ranks &= each.waits_for_ranks || !each.has_collectives;
    job_.waits_after_forward |= each.waits_after_forward;
    job_.waits_after_evaluating =
        std::max(job_.waits_after_evaluating, each.waits_after_evaluating);
    job_.sleeps_in_first_step |= each.sleeps_in_first_step;
  }
  // No step has shown the loop's lines yet, but the ranks are past their start.
  if (job_.sleeps_in_first_step && job_.waits_after_forward) job_.place = Place::inside;
  see(job_.sign);
  // Our peers are not told of this one: unless they were stopped too, they do wait for us.
  clock_.see_excuse(is_stopped(options_.front_pid) ? Sign::progress : job_.sign);
}

// Its post goes when its recorder does, so we look for that while the job still runs.
void HangWatch::meet_first_rank() {
  next_meeting_ns_ = now_ns_ + exchange_interval_ns(clock_);
  const auto is_first_rank = [](const ProcessObserver& observer) {
    return observer.steps() > 0 && observer.recorder().source().rank == 0 &&
           observer.recorder().source().world_size > 1;
  };
  if (std::ranges::any_of(observers_ | std::views::values, is_first_rank))
    board_.post(Topic::first_rank);
  has_met_first_rank_ = board_.has_post(Topic::first_rank);
}

void HangWatch::exchange_news() {
  next_exchange_ns_ = now_ns_ + exchange_interval_ns(clock_);
  // What the board holds at first is about earlier steps.
  const bool is_fresh = std::exchange(has_read_board_, true);
  const auto has_news = [&](Topic topic) { return board_.has_news(topic) && is_fresh; };
  Sign theirs = has_news(Topic::busy) ? Sign::busy : Sign::none;
  if (has_news(Topic::progress)) theirs = Sign::progress;
  // What a rank does after a timeout must not pass for the job's going on.
  const Sign ours = std::min(unposted_, job_.place == Place::inside ? Sign::progress : Sign::busy);
  if (ours > theirs && is_fresh) board_.post(ours == Sign::busy ? Topic::busy : Topic::progress);
  see(theirs);
  unposted_ = Sign::none;
  // It is rank 0 that evaluates and saves for all, so we give it time if we cannot hear it.
  if (job_.has_collectives && job_.waits_for_ranks && !has_met_first_rank_)
    theirs = std::max(theirs, Sign::busy);
  clock_.see_excuse(theirs);

  if (has_news(Topic::doubt)) consider(Suspicion::needs_proof, false);
  if (has_news(Topic::hang)) consider(Suspicion::hang, false);
  if (has_news(Topic::told) && alarm_) alarm_->is_told = true;
}

void HangWatch::consider(Suspicion suspicion, bool is_ours) {
  const bool needs_proof = suspicion == Suspicion::needs_proof;
  if (suspicion == Suspicion::none || (needs_proof && !job_.has_collectives)) return;
  if (alarm_) {
    if (!is_ours && (alarm_->needs_proof || !needs_proof)) alarm_->tell_ns.reset();
    const bool is_only_doubt = alarm_->needs_proof && !alarm_->is_told;
    const bool is_new = is_only_doubt
                            ? !needs_proof || !is_ours
                            : !needs_proof && !alarm_->has_failure && steps_since_alarm() > 0;
    if (!is_new || alarm_->is_being_told) return;
    take_back();
  }
  raise_alarm(needs_proof);
  if (!is_ours) return;
  alarm_->tell_ns = now_ns_;
  if (!options_.has_peers()) return;
  board_.post(needs_proof ? Topic::doubt : Topic::hang);
  *alarm_->tell_ns += exchange_interval_ns(clock_) + storing_ns;
}

void HangWatch::raise_alarm(bool needs_proof) {
  alarm_ = {.needs_proof = needs_proof, .raised_ns = now_ns_, .waited_ns = clock_.since_step_ns()};
  if (!needs_proof) clock_.see_alarm();
  for (auto& [source, observer] : observers_) {
    trace::Standstill standstill = observer.standstill(now_ns_);
    standstill.slowest_step_ns = clock_.slowest_step_ns();
    standstill.needs_proof = needs_proof;
    trace::note_standstill(observer.recorder().source(), standstill);
    alarm_->held[source] = {.steps = observer.steps(),
                            .milestones = observer.recorder().activity().milestones,
                            .is_rank = observer.steps() > 0 || observer.last_look().has_collectives,
                            .waits = observer.last_look().waits_for_ranks};
  }
  needs_commit_ = true;
}

void HangWatch::note_movement(const ProcessObserver& observer) {
  const auto held = alarm_->held.find(observer.recorder().source_id());
  if (held == alarm_->held.end() || held->second.waits) return;
  alarm_->has_awaited_moved |= observer.recorder().activity().milestones != held->second.milestones;
}

// A script may catch its collective's timeout and exit as if all were well. It then leaves before
// those that it waited for have moved. If another recorder has them, that one takes the hang back.
void HangWatch::check_for_timeout() {
  for (const ProcessObserver& observer : observers_ | std::views::values) note_movement(observer);
  alarm_->has_failure |= alarm_->has_waiter_left && !alarm_->has_awaited_moved;
}

void HangWatch::follow_alarm() {
  check_for_timeout();
  tell_verdict();
  if (alarm_->is_being_told) return;
  const auto first_ns = alarm_->first_progress_ns;
  const bool is_disproved = alarm_->needs_proof && !alarm_->is_told && first_ns;
  const bool gets_on = first_ns && alarm_->last_progress_ns - *first_ns >= lasting_progress_ns &&
                       job_.place == Place::inside && !alarm_->has_failure;
  if (is_disproved || gets_on || steps_since_alarm() >= 2) {
    take_back();
    return;
  }
  const bool has_rank = std::ranges::any_of(alarm_->held, [this](const auto& each) {
    return each.second.is_rank && observers_.contains(each.first);
  });
  if (has_rank || alarm_->tell_ns) return;
  if (alarm_->has_failure) {
    alarm_.reset();  // The verdict stands, and the launcher may start the ranks anew.
  } else if (std::ranges::any_of(observers_ | std::views::values, &ProcessObserver::steps)) {
    take_back();  // They have ended well, and the command trains something else.
  }
}

void HangWatch::tell_verdict() {
  if (alarm_->is_being_told) settle(options_.teller->outcome());
  if (!alarm_->tell_ns || now_ns_ < *alarm_->tell_ns || needs_commit_) return;
  if (options_.has_peers()) exchange_news();
  if (!alarm_->tell_ns) return;
  alarm_->tell_ns.reset();
  alarm_->is_being_told = true;
  options_.teller->start();
}

void HangWatch::settle(VerdictTeller::Outcome outcome) {
  using enum VerdictTeller::Outcome;
  alarm_->is_being_told = outcome == pending;
  if (outcome == pending || outcome == no_hang || (outcome == failed && alarm_->needs_proof))
    return;
  if (outcome == failed) {
    options_.tell_user("the job hangs: no step has ended for " + seconds_of(alarm_->waited_ns) +
                       "; `stepscope report` tells why");
  }
  alarm_->is_told = alarm_->is_told_by_us = true;
  if (options_.has_peers()) board_.post(Topic::told);
}

std::int64_t HangWatch::steps_since_alarm() const {
  std::int64_t steps = 0;
  for (const auto& [source, held] : alarm_->held) {
    if (const auto observer = observers_.find(source); observer != observers_.end())
      steps = std::max(steps, observer->second.steps() - held.steps);
  }
  return steps;
}

void HangWatch::take_back() {
  const Alarm alarm = *std::exchange(alarm_, std::nullopt);
  const std::int64_t longer_ns = alarm.first_progress_ns.value_or(now_ns_) - alarm.raised_ns;
  for (const trace::SourceId id : alarm.held | std::views::keys) {
    trace::Source& source = catalog_->sources[id];
    std::optional<trace::Standstill> standstill = trace::read_standstill(source);
    trace::drop_standstill(source);
    if (!standstill || (alarm.needs_proof && !alarm.is_told)) continue;
    standstill->resumed_ns = standstill->seen_ns + longer_ns;
    trace::note_standstill(source, *standstill);
  }
  needs_commit_ = true;
  if (alarm.is_told_by_us) {
    options_.tell_user("the job went on after " + seconds_of(alarm.waited_ns + longer_ns) +
                       ", so that was no hang");
  }
}

void HangWatch::finish(bool has_ended_well, std::int64_t now_ns) {
  now_ns_ = now_ns;
  if (!alarm_) return;
  check_for_timeout();
  if (alarm_->is_being_told) settle(options_.teller->finish());
  if (has_ended_well && !alarm_->has_failure) take_back();
}

}  // namespace stepscope::recorder
