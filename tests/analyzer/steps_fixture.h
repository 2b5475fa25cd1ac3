#pragma once

#include "tests/analyzer/analysis_fixture.h"

namespace stepscope::analyzer {

constexpr std::int64_t ms = 1'000'000;

// Writes a loop from left to right. Times are in milliseconds.
class Loop : public Analysis {
 protected:
  void run(std::string_view name, std::int64_t time_ms = 1, trace::Kind kind = trace::Kind::op,
           trace::Role role = {}, std::string_view shapes = {}) {
    job.sink.add(trace::Span{
        .start_ns = now_ms * ms,
        .duration_ns = time_ms * ms,
        .thread = job.thread,
        .site = job.site(name, kind, role),
        .arguments = job.catalog.intern(trace::Arguments{.shapes = job.catalog.intern(shapes)})});
    now_ms += time_ms;
  }
  void forward(std::int64_t time_ms = 1, std::string_view shapes = {}) {
    run("mm", time_ms, trace::Kind::op, trace::Role::matmul, shapes);
  }
  void backward() { run("MmBackward", 1, trace::Kind::backward); }
  void update(std::string_view optimizer = "Adam", std::int64_t tensors = 1) {
    run(optimizer, tensors, trace::Kind::range, trace::Role::optimizer_step);
    now_ms -= tensors;
    for (std::int64_t tensor = 0; tensor < tensors; ++tensor) run("add_");
  }
  // Takes 2 ms more than its forward pass.
  void train(std::int64_t forward_ms = 8, std::string_view optimizer = "Adam") {
    forward(forward_ms);
    backward();
    update(optimizer);
  }
  // The launch takes no time, and the kernel runs when the GPU is free.
  void kernel(std::string_view name, std::int64_t time_ms) {
    job.launch(now_ms * ms, ++correlation);
    const std::int64_t start_ms = std::max(now_ms, gpu_free_ms);
    gpu_free_ms = start_ms + time_ms;
    job.on_gpu(name, start_ms * ms, gpu_free_ms * ms, {.stream = 7, .correlation = correlation});
  }
  void sync() {
    run("cudaStreamSynchronize", gpu_free_ms - now_ms, trace::Kind::runtime, trace::Role::sync);
  }
  void compile(trace::CompileAction action, std::int64_t time_ms) {
    job.sink.add(trace::Compile{.start_ns = now_ms * ms,
                                .duration_ns = time_ms * ms,
                                .thread = job.thread,
                                .function = job.catalog.intern("augment"),
                                .action = action});
    now_ms += time_ms;
  }
  void mark() {
    job.step(marks++, marked_ms * ms, now_ms * ms);
    marked_ms = now_ms;
  }
  void train_steps(std::initializer_list<std::int64_t> times_ms) {
    for (const std::int64_t time_ms : times_ms) {
      train(time_ms - 2);
      mark();
    }
  }

  std::int64_t now_ms = 0;
  std::int64_t marked_ms = 0;
  std::int64_t gpu_free_ms = 0;
  std::int64_t marks = 0;
  std::int64_t correlation = 0;
};

}  // namespace stepscope::analyzer
