#include "collector/recorder/hang/process_observer.h"

#include <algorithm>
#include <utility>

#include "collector/recorder/hang/stack_signs.h"
#include "trace/model/process_facts.h"

namespace stepscope::recorder {
namespace {

using trace::Role;
using trace::ThreadState;

// A loop that spins has a few stacks, and code that computes something has many.
constexpr std::size_t kept_stacks = 20;
constexpr std::size_t fewest_varied_stacks = 8;
constexpr int most_readings = 3;
// A barrier makes a few tensors too, and one rank's share of the data may be a little larger.
constexpr std::int64_t least_evaluation_work = 16;
constexpr std::int64_t parts_of_evaluation = 8;

bool is_long_work(Role role) {
  return role == Role::checkpoint || role == Role::evaluation || role == Role::compile;
}

bool can_run(const trace::StandingThread& thread) {
  return thread.state == ThreadState::running || thread.state == ThreadState::waiting_for_core;
}

// Nobody tells when a collective on a GPU is done, but a thread that waits for the GPU spins.
bool may_wait_for_gpu(const trace::StandingThread& thread, const trace::CollectiveLog& log) {
  return can_run(thread) && !thread.holds_gil && !log.calls.empty() &&
         log.calls.back().progress == trace::LoggedCollective::Progress::unknown;
}

bool has_pending_call(const trace::CollectiveLog& log) {
  using enum trace::LoggedCollective::Progress;
  return std::ranges::any_of(log.calls, [](const trace::LoggedCollective& call) {
    return call.progress == queued || call.progress == started;
  });
}

}  // namespace

ProcessObserver::ProcessObserver(ProcessRecorder& recorder, const trace::Catalog& catalog,
                                 StepRange* step_range)
    : recorder_{&recorder}, catalog_{&catalog}, step_range_{step_range} {}

bool ProcessObserver::is_worker() const { return trace::is_loader_worker(recorder_->source()); }

void ProcessObserver::see_step(const trace::Step& step) {
  if (std::exchange(last_step_, step.number) != step.number) ++steps_;
  progress_ns_ = std::max(progress_ns_, step.end_ns());
  effort_.reset();
  recent_stacks_.clear();
  has_moved_bytes_ = false;
  looked_ = recorder_->activity();
}

Sign ProcessObserver::listen() {
  const Activity before = std::exchange(heard_, recorder_->activity());
  if (heard_.milestones == before.milestones)
    return heard_.loop_work != before.loop_work ? Sign::busy : Sign::none;
  progress_ns_ = recorder_->now_ns();
  return Sign::progress;
}

bool ProcessObserver::read_open_spans(Position& position) {
  bool is_in_step = false;
  for (const trace::Span& span : recorder_->open_spans()) {
    const trace::Site& site = (*catalog_)[span.site];
    if (catalog_->threads[span.thread].tid != position.thread.tid) {
      // On a GPU, the backward graph is compiled on autograd's thread.
      if (site.role == Role::compile && position.pause == Role::none) position.pause = site.role;
      continue;
    }
    if (is_long_work(site.role) || site.role == Role::loader_wait) position.pause = site.role;
    position.is_in_backward |= site.role == Role::backward_pass;
    position.is_in_collective |=
        site.role == Role::collective_wait || site.role == Role::collective;
    is_in_step |=
        site.kind != trace::Kind::range || site.role != Role::none ||
        (step_range_ != nullptr && steps_ > 0 && step_range_->matches(catalog_->name(span.site)));
  }
  return is_in_step;
}

Role ProcessObserver::find_pause(const Position& position, std::string_view inner_stack) const {
  const Activity& activity = recorder_->activity();
  const Role named = pause_named_in(inner_stack);
  // What follows a save is often the longer part of it: a sync, a copy or an upload.
  const bool has_saved = activity.last_pause == Role::checkpoint && !position.is_in_collective;
  if (named == Role::checkpoint || has_saved) return Role::checkpoint;
  if (is_behind_in_evaluation_ && position.thread.state == ThreadState::sleeping) return Role::none;
  // Metrics are often computed once the model is back in training mode.
  const bool computes_metrics = activity.last_pause == Role::evaluation &&
                                can_run(position.thread) && !position.is_in_collective;
  return activity.is_evaluating || computes_metrics ? Role::evaluation : named;
}

ProcessObserver::Position ProcessObserver::find_position(
    std::vector<trace::StandingThread>& threads, const trace::CollectiveLog& log) {
  const trace::Source& source = recorder_->source();
  const auto entry = source.metadata.find(training_loops_key);
  const std::string_view loops =
      entry == source.metadata.end() || steps_ == 0 ? std::string_view{} : entry->second;
  const Activity& activity = recorder_->activity();
  const std::int64_t tid =
      activity.loop_thread ? catalog_->threads[*activity.loop_thread].tid : source.pid;
  auto loop = std::ranges::find_if(
      threads, [&](const auto& thread) { return frames_inside(loops, thread.stack).has_value(); });
  const auto known = std::ranges::find(threads, tid, &trace::StandingThread::tid);
  if (loop == threads.end() || (known != threads.end() && frames_inside(loops, known->stack)))
    loop = known;
  if (loop != threads.end()) loop->is_main = true;

  Position position{.thread = loop != threads.end() ? *loop : trace::StandingThread{.tid = tid}};
  const std::string_view stack = position.thread.stack;
  const auto inner = frames_inside(loops, stack);
  position.is_in_collective = is_in_collective(stack);
  const bool is_in_step = read_open_spans(position);
  position.is_in_collective |= has_pending_call(log) || (position.pause != Role::compile &&
                                                         may_wait_for_gpu(position.thread, log));
  if (position.pause == Role::none && !is_worker())
    position.pause = find_pause(position, inner.value_or(stack));
  if (inner) {
    position.place = Place::inside;
  } else if (!threads.empty() || steps_ == 0) {
    // A first batch may be slow to come, but hardly without any sign.
    if (position.pause == Role::loader_wait && !is_worker()) position.place = Place::unknown;
  } else if (!recorder_->has_exited()) {
    position.place = is_in_step ? Place::inside : Place::unknown;
  }
  return position;
}

bool ProcessObserver::has_varied(const trace::StandingThread& thread) {
  recent_stacks_.push_back(can_run(thread) ? std::hash<std::string>{}(thread.stack) : 0);
  if (recent_stacks_.size() > kept_stacks) recent_stacks_.pop_front();
  return can_run(thread) &&
         std::set(recent_stacks_.begin(), recent_stacks_.end()).size() >= fewest_varied_stacks;
}

Sign ProcessObserver::find_sign(const Position& position, const Effort& effort) {
  const trace::StandingThread& thread = position.thread;
  if (is_in_debugger(thread.stack)) return Sign::progress;
  const Activity before = std::exchange(looked_, recorder_->activity());
  const bool has_worked = looked_.loop_work != before.loop_work ||
                          (looked_.other_work != before.other_work &&
                           (thread.stack.empty() || waits_for_thread(thread.stack)));
  const bool is_varied = has_varied(thread);
  Sign sign = effort_ ? sign_between(*effort_, effort) : Sign::none;
  effort_ = effort;
  has_moved_bytes_ |= sign == Sign::progress;
  const bool is_paused = is_long_work(position.pause) && !position.is_in_collective;
  const bool is_active = has_worked || is_varied || sign == Sign::busy;
  if ((is_paused && is_active) || (has_worked && is_varied)) return Sign::progress;
  const bool is_flushing = has_moved_bytes_ && thread.state == ThreadState::waiting_for_storage;
  if (is_paused || is_active || is_flushing) sign = std::max(sign, Sign::busy);
  return std::max(sign, sign_of_prompt(pid(), thread.tid));
}

void ProcessObserver::look(const std::set<pid_t>& watched, const Look& job, std::int64_t now_ns) {
  look_ = {};
  const Activity& activity = recorder_->activity();
  const std::int64_t own = activity.evaluation_work;
  is_behind_in_evaluation_ =
      activity.is_evaluating &&
      job.waits_after_evaluating > own + own / parts_of_evaluation + least_evaluation_work;
  // Most workers only wait to be asked.
  if (is_worker() && recorder_->open_spans().empty()) return;
  std::vector<trace::StandingThread> threads;
  if (inspector_) threads = inspector_->read_threads(now_ns);
  const trace::CollectiveLog log = recorder_->collective_log();
  const Position position = find_position(threads, log);
  look_ = {.place = position.place,
           .waits_for_ranks = position.is_in_collective,
           .has_collectives = !log.calls.empty()};
  // A start or an ending that keeps ranks waiting is soon cut short by their timeout anyway.
  if (look_.waits_for_ranks) {
    look_.place = std::max(look_.place, Place::unknown);
    look_.waits_after_forward = position.is_in_backward || activity.has_run_backward;
    look_.waits_after_evaluating = own;
  } else if (steps_ == 0 && look_.has_collectives && activity.has_begun_training) {
    look_.sleeps_in_first_step =
        position.pause == Role::none && position.thread.state == ThreadState::sleeping;
  }
  if (is_stopped(pid())) return;
  look_.sign = find_sign(position, read_effort(pid(), position.thread.tid, watched, now_ns));
  // A worker gets on by its batches, and a helper may work beside the job for ever.
  if (steps_ == 0 && !look_.has_collectives) look_.sign = std::min(look_.sign, Sign::busy);
  if (look_.sign == Sign::progress) progress_ns_ = recorder_->now_ns();
}

trace::Standstill ProcessObserver::standstill(std::int64_t now_ns) {
  trace::Standstill standstill{.since_ns = progress_ns_,
                               .seen_ns = recorder_->now_ns(),
                               .last_step = last_step_,
                               .is_stopped = is_stopped(pid()),
                               .collectives = recorder_->collective_log()};
  // A stack may change while it is read, and that of a thread which spins matters most.
  for (int reading = 0; inspector_ && reading < most_readings; ++reading) {
    std::vector<trace::StandingThread> threads = inspector_->read_threads(now_ns);
    if (threads.size() > standstill.threads.size()) standstill.threads = std::move(threads);
  }
  const Position position = find_position(standstill.threads, standstill.collectives);
  standstill.pause = position.pause;
  standstill.has_left_loop = position.place == Place::outside && steps_ > 0 &&
                             !position.thread.stack.empty() &&
                             recorder_->source().metadata.contains(training_loops_key);
  std::ranges::stable_partition(standstill.threads, &trace::StandingThread::is_main);
  return standstill;
}

}  // namespace stepscope::recorder
