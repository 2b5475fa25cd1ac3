// A loop in milliseconds whose Python stacks are sampled.
#pragma once

#include <string>

#include "tests/analyzer/timed_loop_fixture.h"

namespace stepscope::analyzer {

class SampledLoop : public TimedLoop {
 protected:
  using State = trace::ThreadState;

  struct Doing {
    std::string stack;
    State state = State::running;
    bool holds_gil = true;
  };

  static constexpr const char* torch = "/env/site-packages/torch/";
  static Doing in_model(const std::string& callers = "/job/train.py(20): main") {
    return {std::string{torch} + "nn/modules/linear.py(134): Linear.forward\n" + torch +
                "nn/modules/module.py(1790): Module._call_impl\n" + callers,
            State::running, false};
  }

  // One reading in the middle of each millisecond.
  void sample(const Doing& doing, double from_ms, double to_ms, trace::ThreadId thread) {
    for (int at = 0; from_ms + at + 0.5 < to_ms; ++at) {
      job.sink.add(trace::StackSample{.start_ns = ns(from_ms + at + 0.5),
                                      .duration_ns = ns(1),
                                      .weight_ns = ns(1),
                                      .thread = thread,
                                      .stack = job.catalog.intern(doing.stack),
                                      .state = doing.state,
                                      .holds_gil = doing.holds_gil});
    }
  }
  void sample(const Doing& doing, double from_ms, double to_ms) {
    sample(doing, from_ms, to_ms, job.thread);
  }

  // 10 ms in an operator, and then so long outside any.
  void add_step(const Doing& doing, double outside_ms, const Doing& training = in_model()) {
    op("aten::mm", trace::Role::matmul, now_ms, now_ms + 10);
    sample(training, now_ms, now_ms + 10);
    sample(doing, now_ms + 10, now_ms + 10 + outside_ms);
    end_step(10 + outside_ms);
  }
  void add_steps(int count, const Doing& doing, double outside_ms) {
    for (int at = 0; at < count; ++at) add_step(doing, outside_ms);
  }

  void machine_reading(std::string_view name, std::string_view unit, double time_ms, double value) {
    job.sink.add(trace::CounterSample{.time_ns = ns(time_ms),
                                      .value = value,
                                      .thread = job.thread,
                                      .name = job.catalog.intern(name),
                                      .unit = job.catalog.intern(unit)});
  }
};

}  // namespace stepscope::analyzer
