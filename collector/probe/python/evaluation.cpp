#include "collector/probe/python/evaluation.h"

#include <algorithm>
#include <string_view>

#include "collector/probe/python/events.h"

namespace stepscope::probe::python {
namespace {

// A loader that reads one batch ahead makes two requests for the first step of an epoch.
constexpr std::uint64_t fewest_requests = 3;
// A job that only infers never comes to judge its stretches.
constexpr std::size_t most_kept = 256;

bool has(const std::vector<std::uint64_t>& set, std::uint64_t member) {
  return std::ranges::find(set, member) != set.end();
}

void add(std::vector<std::uint64_t>& set, std::uint64_t member) {
  if (set.size() < most_kept && !has(set, member)) set.push_back(member);
}

}  // namespace

void EvaluationTracker::see_mode(bool trains) {
  if (is_in_trainer() || (trains && !open_)) return;
  const std::uint64_t ticks = now();
  if (!trains) {
    close();
    open(stacks_.current(), ticks);
    announce(!has(previous_, open_->stack->id));
    return;
  }
  // A function that only evaluates does so until it switches back.
  const std::uint64_t function = open_->stack->function();
  if (open_->end == 0 || without_grad_ ||
      (function != 0 && !trains_in(function) && stacks_.current()->function() == function))
    open_->end = ticks;
  open_->ends_with_train = true;
  close();
}

void EvaluationTracker::see_grad(bool is_enabled) {
  const std::uint64_t ticks = now();
  if (!is_enabled) {
    without_grad_ = {ticks, requests_};
    return;
  }
  const auto block = std::exchange(without_grad_, std::nullopt);
  if (open_) {
    open_->end = ticks;
  } else if (block && usual_pass_ > 0) {
    const std::uint64_t requests = requests_ - block->requests_before;
    if (requests >= fewest_requests || ticks > block->start + usual_pass_)
      close_block(block->start, ticks, requests);
  }
}

void EvaluationTracker::see_request(bool was_last) {
  ++requests_;
  if (!open_) return;
  ++open_->requests;
  if (was_last) open_->end = now();
}

void EvaluationTracker::see_backward() {
  if (is_in_trainer()) return;
  close();
  const std::uint64_t ticks = now();
  if (has_trained_) {
    const std::uint64_t latest = ticks - std::min(latest_backward_ + paused_, ticks);
    usual_pass_ = latest_pass_ > 0 ? std::min(latest_pass_, latest) : latest;
    latest_pass_ = latest;
  }
  if (!closed_.empty() || !has_trained_) {
    training_ = stacks_.current();
    judge_closed();
  }
  previous_.swap(recent_);
  recent_.clear();
  has_trained_ = true;
  latest_backward_ = ticks;
  paused_ = 0;
  without_grad_.reset();
}

void EvaluationTracker::leave_out(std::uint64_t start) {
  const std::uint64_t ticks = now();
  paused_ += ticks - start;
  if (!open_ && closed_.empty()) return;
  if (saves_.size() > most_kept) saves_.pop_front();
  saves_.emplace_back(start, ticks);
}

bool EvaluationTracker::begin_trainer(const char* name) {
  if (is_in_trainer()) return false;
  close();
  trainer_ = name;
  open_ = {.stack = stacks_.current(), .start = now(), .is_of_trainer = true};
  announce(true);
  return true;
}

void EvaluationTracker::end_trainer() {
  if (!is_in_trainer()) return;
  open_->end = now();
  without_grad_.reset();
  finish();
}

void EvaluationTracker::settle() {
  if (has_trained_ && !closed_.empty()) judge_closed();
}

void EvaluationTracker::finish() {
  close();
  settle();
}

bool EvaluationTracker::holds_batch() const {
  if (open_) return has_trained_ && open_->requests > 0;
  return has_trained_ && without_grad_ && requests_ > without_grad_->requests_before;
}

// The recorder must know now, since a long evaluation is no hang.
void EvaluationTracker::announce(bool is_evaluating) {
  if (std::exchange(is_announced_, is_evaluating) == is_evaluating) return;
  constexpr std::string_view name = "stepscope.evaluating";
  stepscope_counter(stepscope_site_of(STEPSCOPE_KIND_COUNTER, STEPSCOPE_ROLE_NONE, name.data(),
                                      name.size(), nullptr, 0),
                    is_evaluating ? 1 : 0);
}

// A loop may switch the mode for each batch, which continues the stretch before.
void EvaluationTracker::open(SharedStack stack, std::uint64_t start) {
  if (!has_trained_) add(places_before_training_, stack->place());
  if (closed_.empty() || closed_.back().stack->id != stack->id) {
    open_ = {.stack = std::move(stack), .start = start};
    return;
  }
  open_ = std::move(closed_.back());
  closed_.pop_back();
  paused_ -= std::min(open_->length(), paused_);
  open_->is_in_pieces = true;
  open_->end = 0;
}

void EvaluationTracker::close() {
  if (!open_) return;
  announce(false);
  if (open_->end != 0) {
    paused_ += open_->length();
    if (closed_.size() > most_kept) closed_.pop_front();
    closed_.push_back(std::move(*open_));
  }
  open_.reset();
}

void EvaluationTracker::close_block(std::uint64_t start, std::uint64_t end,
                                    std::uint64_t requests) {
  // Not from the cache: a function under @no_grad has returned, and only a variable names it.
  SharedStack stack = read_stack();
  // With the model in training mode, it could as well be an average of weights or a log.
  if (requests < fewest_requests && !stack->has_telling_name) return;
  open(std::move(stack), start);
  open_->end = end;
  open_->requests += requests;
  open_->ends_with_train = true;
  close();
}

bool EvaluationTracker::is_evaluation(const Stretch& stretch) const {
  if (stretch.is_of_trainer) return true;
  const Stack& stack = *stretch.stack;
  // It may as well prepare the data, or gather experience.
  if (!has_trained_) return stack.has_telling_name && stretch.ends_with_train;
  if (stretch.requests >= fewest_requests) return true;
  const bool is_in_every_step = has(previous_, stack.id);
  if (is_in_every_step && (!stretch.ends_with_train || stretch.length() <= 2 * usual_pass_))
    return false;
  if (stack.has_telling_name) return true;
  // What the first update has needed is part of training.
  const bool is_needed = has(places_before_training_, stack.place());
  return !is_needed && !stretch.is_in_pieces && stretch.length() > usual_pass_;
}

void EvaluationTracker::judge_closed() {
  for (const Stretch& stretch : closed_) {
    if (is_evaluation(stretch)) write(stretch);
    add(recent_, stretch.stack->id);
  }
  closed_.clear();
  if (!open_) saves_.clear();
}

void EvaluationTracker::write(const Stretch& stretch) const {
  // The training loop's own line decides how often it comes.
  const auto& frames = stretch.stack->frames;
  auto call =
      std::ranges::find_if(frames, [&](const auto& each) { return trains_in(each.function); });
  if (call == frames.end()) call = frames.begin();
  const bool has_place = call != frames.end();
  const std::string_view name = stretch.is_of_trainer ? std::string_view{trainer_} : "evaluation";
  const stepscope_site site =
      stepscope_site_of(STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_EVALUATION, name.data(), name.size(),
                        has_place ? call->file.c_str() : nullptr, has_place ? call->line : 0);
  std::uint64_t start = stretch.start;
  const auto write_until = [&](std::uint64_t end) {
    if (start < end) write_past_span(site, start, end);
  };
  for (const auto& [save_start, save_end] : saves_) {
    write_until(std::min(save_start, stretch.end));
    start = std::max(start, save_end);
  }
  write_until(stretch.end);
}

}  // namespace stepscope::probe::python
