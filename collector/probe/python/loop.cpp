#include "collector/probe/python/loop.h"

#include <bit>
#include <utility>

namespace stepscope::probe::python {

[[gnu::tls_model("initial-exec")]] constinit thread_local Doing doing;

bool Loop::see_step() {
  has_updated_.store(true, std::memory_order_relaxed);
  if (!describe() || !advance()) return false;
  if (!doing.is_loading) track([](EvaluationTracker& tracker) { tracker.settle(); });
  if (wants_after_failure && ask("after_failure") < 0) return false;
  return !wants_before_step || ask("before_step") >= 0;
}

bool Loop::see_batch() {
  // A trainer takes some batches ahead, so the slow first pass may come after as many.
  constexpr std::uint64_t batches_before_training = 4;
  if (has_updated_ || !is_here()) return true;
  return advance() && (steps_ <= batches_before_training || describe());
}

// Check-ups come at the first step, and then ever more seldom, since a job settles early.
bool Loop::advance() {
  constexpr std::uint64_t steps_between_checkups = 1024;
  thread_.store(pthread_self(), std::memory_order_relaxed);
  const std::uint64_t steps = ++steps_;
  const bool is_checkup = std::has_single_bit(steps) || steps % steps_between_checkups == 0;
  return !is_checkup || ask("check_up") >= 0;
}

// A step that ends where an earlier one did is in the same loop.
bool Loop::describe() {
  const std::uint64_t hash = hash_stack();
  auto& known = described_[hash % described_.size()];
  if (hash != 0 && known == hash) return true;
  const std::int64_t has_looked = ask("describe_loop");
  if (has_looked > 0) known = hash;
  return has_looked >= 0;
}

void Loop::remember(const Object* iterator, Iterator state) {
  const std::scoped_lock lock{mutex_};
  iterators_[iterator] = state;
}

Iterator Loop::take_back(const Object* iterator) {
  const std::scoped_lock lock{mutex_};
  const auto found = iterators_.find(iterator);
  return found != iterators_.end() ? std::exchange(found->second, {found->second.kind})
                                   : Iterator{};
}

Iterator Loop::forget(const Object* iterator) {
  const std::scoped_lock lock{mutex_};
  const auto entry = iterators_.extract(iterator);
  return entry ? entry.mapped() : Iterator{};
}

namespace {

template <class Use>
Object* tell_tracker(Use use) {
  if (Loop& loop = Loop::get(); loop.is_at_work_here()) loop.track(use);
  return none_unless_raised();
}

// For the thread with this id, or else for the calling one.
Object* start_over(Object*, Arguments arguments, std::ptrdiff_t count) {
  Loop::start_over(count > 0 ? interpreter.number_in(arguments[0]) : pthread_self());
  return none();
}

template <bool (Loop::*Question)() const>
Object* answer(Object*, Arguments, std::ptrdiff_t) {
  return boolean((Loop::get().*Question)());
}

template <std::atomic<bool>& Wish>
Object* want(Object*, Arguments arguments, std::ptrdiff_t) {
  Wish = arguments[0] == interpreter.yes;
  return none();
}

Object* has_trained(Object*, Arguments, std::ptrdiff_t) {
  Loop& loop = Loop::get();
  bool has = loop.has_updated();
  loop.track([&](const EvaluationTracker& tracker) { has |= tracker.has_trained(); });
  return boolean(has);
}

Object* step(Object*, Arguments, std::ptrdiff_t) {
  if (!Loop::get().see_step()) return nullptr;
  stepscope_step();
  return none();
}

Object* source_step(Object*, Arguments arguments, std::ptrdiff_t) {
  if (!Loop::get().see_step()) return nullptr;
  stepscope_source_step(interpreter.number_in(arguments[0]), interpreter.text_in(arguments[1]));
  return none();
}

// An iterator that dies has been left.
Object* forget_iterator(Object*, Arguments arguments, std::ptrdiff_t) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* const iterator = reinterpret_cast<const Object*>(interpreter.number_in(arguments[0]));
  if (Loop::get().forget(iterator).is_in_use) stepscope_batch_done();
  return none();
}

Object* see_mode(Object*, Arguments arguments, std::ptrdiff_t) {
  return tell_tracker([&](auto& tracker) { tracker.see_mode(arguments[0] != interpreter.no); });
}

Object* see_grad(Object*, Arguments arguments, std::ptrdiff_t) {
  // Every update switches twice, and is no evaluation.
  if (doing.updating != nullptr) return none();
  return tell_tracker([&](auto& tracker) { tracker.see_grad(arguments[0] != interpreter.no); });
}

Object* see_backward(Object*, Arguments, std::ptrdiff_t) {
  return tell_tracker([](auto& tracker) { tracker.see_backward(); });
}

Object* see_save(Object*, Arguments arguments, std::ptrdiff_t) {
  return tell_tracker(
      [&](auto& tracker) { tracker.leave_out(interpreter.number_in(arguments[0])); });
}

Object* begin_trainers_evaluation(Object*, Arguments arguments, std::ptrdiff_t) {
  bool has_begun = false;
  if (Loop& loop = Loop::get(); loop.is_here()) {
    loop.track([&](EvaluationTracker& tracker) {
      has_begun = tracker.begin_trainer(interpreter.text_in(arguments[0]));
      if (has_begun && interpreter.error() != nullptr) tracker.finish();
    });
  }
  return interpreter.error() == nullptr ? boolean(has_begun) : nullptr;
}

Object* end_trainers_evaluation(Object*, Arguments, std::ptrdiff_t) {
  Loop::get().track([](EvaluationTracker& tracker) { tracker.end_trainer(); });
  return none();
}

Object* finish_evaluation(Object*, Arguments, std::ptrdiff_t) {
  return tell_tracker([](auto& tracker) { tracker.finish(); });
}

constexpr Definition definitions[]{
    {"start_over", start_over},
    {"is_loop_here", answer<&Loop::is_here>},
    {"is_loop_at_work_here", answer<&Loop::is_at_work_here>},
    {"has_loop_begun", answer<&Loop::has_begun>},
    {"has_trained", has_trained},
    {"want_before_step", want<wants_before_step>},
    {"want_after_failure", want<wants_after_failure>},
    {"want_before_backward", want<wants_before_backward>},
    {"step", step},
    {"source_step", source_step},
    {"forget_iterator", forget_iterator},
    {"see_mode", see_mode},
    {"see_grad", see_grad},
    {"see_backward", see_backward},
    {"see_save", see_save},
    {"begin_trainers_evaluation", begin_trainers_evaluation},
    {"end_trainers_evaluation", end_trainers_evaluation},
    {"finish_evaluation", finish_evaluation},
};

}  // namespace

std::span<const Definition> loop_functions() { return definitions; }

}  // namespace stepscope::probe::python
