#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "trace/model/catalog.h"

namespace stepscope::recorder {

// What the records of a process show of its getting on between two steps. All of it is there in
// steps without detail too, and most counts mean only that they have changed.
struct Activity {
  // The counter with which the Python package tells of an evaluation that has yet to end.
  static constexpr std::string_view evaluation_counter = "stepscope.evaluating";

  void see_span(const trace::Site& site, trace::ThreadId thread) {
    using enum trace::Role;
    ++spans_in_drain_;
    follow_training(site.role, thread);
    switch (site.role) {
      case optimizer_step:
      case backward_pass: loop_thread = thread; [[fallthrough]];
      case loader_wait:
      case loader_work:
      case checkpoint:
      case evaluation:
      case compile: ++milestones; break;
      case matmul:
      case convolution:
      case attention: see_work(thread); break;
      // Other operators count by what they allocate, so that `while flag.item()` is no work.
      case none:
        if (site.kind == trace::Kind::range || site.kind == trace::Kind::module) see_work(thread);
        break;
      default: break;
    }
  }
  void see_work(trace::ThreadId thread) {
    ++(thread == loop_thread ? loop_work : other_work);
    if (is_evaluating) ++evaluation_work;
  }
  // Call it after each drain. Once a spool has overflowed, its process tells of no more tensors
  // until a census. So drops stand for the work that was going on when they began.
  void see_drops(bool has_dropped) {
    // A loop that polls a tensor fills the spool too, but with operators that make nothing.
    constexpr std::int64_t most_spans_for_work = 32;
    const std::int64_t spans = std::exchange(spans_in_drain_, 0);
    // A process that has lost its core drops nothing for a while, so only new work decides anew.
    if (const std::int64_t work = loop_work - work_at_drain_; work > 0)
      drops_are_work_ = has_dropped && work * most_spans_for_work > spans;
    if (drops_are_work_ && has_dropped) ++loop_work;
    work_at_drain_ = loop_work;
  }
  void see_evaluation(bool has_begun) {
    is_evaluating = has_begun;
    if (has_begun) last_pause = trace::Role::evaluation;
  }

  std::int64_t milestones = 0;  // Batches, passes and pauses that have ended, and collectives.
  std::int64_t loop_work = 0;   // Tensors, ranges and kernels.
  std::int64_t other_work = 0;  // The same on other threads.
  std::optional<trace::ThreadId> loop_thread;  // The main thread, until another trains.
  bool is_evaluating = false;
  std::int64_t evaluation_work = 0;  // Since the last update. Ranks can be compared by it.
  trace::Role last_pause = trace::Role::none;  // Until training goes on.
  bool has_begun_training = false;             // It has taken a batch or run a model.
  bool has_run_backward = false;

 private:
  void follow_training(trace::Role role, trace::ThreadId thread) {
    using enum trace::Role;
    switch (role) {
      case checkpoint:
        if (thread == loop_thread) last_pause = checkpoint;
        break;
      case optimizer_step: evaluation_work = 0; [[fallthrough]];
      case backward_pass: has_run_backward = true; [[fallthrough]];
      case loader_wait:
      case matmul:
      case convolution:
      case attention:
        has_begun_training = true;
        if (!is_evaluating) last_pause = none;
        break;
      default: break;
    }
  }

  std::int64_t work_at_drain_ = 0;
  std::int64_t spans_in_drain_ = 0;
  bool drops_are_work_ = false;
};

}  // namespace stepscope::recorder
