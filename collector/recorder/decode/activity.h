#pragma once

#include <cstdint>
#include <optional>

#include "trace/model/catalog.h"

namespace stepscope::recorder {

// What the records of a process show of its getting on between two steps. All of it is there in
// steps without detail too, and the counts mean only that they have changed.
struct Activity {
  // The counter with which the Python package tells of an evaluation that has yet to end.
  static constexpr std::string_view evaluation_counter = "stepscope.evaluating";

  void see_span(const trace::Site& site, trace::ThreadId thread) {
    using enum trace::Role;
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
  void see_work(trace::ThreadId thread) { ++(thread == loop_thread ? loop_work : other_work); }

  std::int64_t milestones = 0;  // Batches, passes and pauses that have ended, and collectives.
  std::int64_t loop_work = 0;   // Tensors, ranges and kernels.
  std::int64_t other_work = 0;  // The same on other threads.
  std::optional<trace::ThreadId> loop_thread;  // The main thread, until another trains.
  bool is_evaluating = false;
};

}  // namespace stepscope::recorder
