// A job of 1 ms steps whose times can be worked out on paper.
#pragma once

#include <memory>

#include "tests/support/trace_sketch.h"
#include "viewer/model/document.h"

namespace stepscope::viewer {

constexpr std::int64_t us = 1000;
constexpr std::int64_t ms = 1000 * us;
constexpr int sketched_steps = 8;

// In µs of each step: the loader until 400, then the module "encoder" until 900. In it "mm" runs
// from 500 to 600, and launches at 550 a kernel that runs from 560 to 760. 4 KiB live from 510 to
// 800. Each further rank's clock is 7 ms ahead, and all leave a collective at 990.
inline void sketch_step(test::TraceSketch& job, std::int64_t number, std::int64_t base_ns) {
  using trace::Kind;
  trace::Catalog& catalog = job.catalog;
  const auto add = [&](trace::Span span, std::int64_t from_us, std::int64_t to_us) {
    span.start_ns = base_ns + from_us * us;
    span.duration_ns = (to_us - from_us) * us;
    span.thread = job.thread;
    job.sink.add(span);
  };
  job.step(number, base_ns, base_ns + ms);
  add({.site = job.site("next batch", Kind::range, trace::Role::loader_wait)}, 0,
      number == 5 ? 450 : 400);
  add({.site = job.site("Linear", Kind::module), .module = catalog.intern("encoder")}, 450, 900);
  add({.site = catalog.intern(trace::Site{.name = catalog.intern("mm"),
                                          .kind = Kind::op,
                                          .role = trace::Role::matmul,
                                          .file = catalog.intern("model.py"),
                                          .line = 41}),
       .arguments = catalog.intern(trace::Arguments{
           .shapes = catalog.intern("[[8,4],[4,2]]"), .flops = 400'000'000, .bytes = 2000})},
      500, 600);
  job.launch(base_ns + 550 * us, number);
  job.on_gpu("void ns::Gemm<%s##\xff\n>", base_ns + 560 * us, base_ns + 760 * us,
             {.stream = 7, .correlation = number});
  job.on_gpu("ncclDevKernel_AllReduce", base_ns + 950 * us, base_ns + 990 * us, {.stream = 9});
  job.memory({.time_ns = base_ns + 510 * us, .address = 64, .bytes = 4096});
  job.memory({.time_ns = base_ns + 800 * us,
              .address = 64,
              .bytes = 4096,
              .action = trace::MemoryAction::free});
  job.sink.add(trace::CounterSample{base_ns, 1.0 / static_cast<double>(number), job.thread,
                                    catalog.intern("loss %n")});
  job.sink.add(trace::Compile{
      .start_ns = base_ns + 460 * us,
      .duration_ns = 10 * us,
      .variant = number,
      .thread = job.thread,
      .function = catalog.intern("rotate##%s"),
      .guard = catalog.intern("angle"),
      .old_value = catalog.intern(std::to_string(number - 1)),
      .new_value = catalog.intern(std::to_string(number)),
      .action = number == 0 ? trace::CompileAction::compile : trace::CompileAction::recompile,
      .guard_kind = trace::GuardKind::value});
}

inline void sketch_job(trace::Sink& sink, std::int64_t ranks) {
  for (std::int64_t rank = 0; rank < ranks; ++rank) {
    test::TraceSketch job{sink, {.rank = rank, .world_size = ranks}};
    for (int number = 0; number < sketched_steps; ++number)
      sketch_step(job, number, (7 * rank + number) * ms);
  }
}

// One rank's steps with samples. The loop waits in `fetch` for 400 µs of each, and then runs
// `forward`. A worker's samples of the whole run were folded. The loop's process uses half a core.
inline void sketch_sampled_job(trace::Sink& sink, const std::string& script = "/job/train.py") {
  using trace::ThreadState;
  test::TraceSketch job{sink};
  trace::Catalog& catalog = job.catalog;
  const auto sample = [&](trace::ThreadId thread, const std::string& stack, Interval time,
                          std::int64_t weight_ns, ThreadState state) {
    sink.add(trace::StackSample{.start_ns = time.start_ns,
                                .duration_ns = time.duration_ns(),
                                .weight_ns = weight_ns,
                                .thread = thread,
                                .stack = catalog.intern(stack),
                                .state = state});
  };
  const std::string main = '\n' + script + "(9): main";
  const std::string fetching = script + "(2): fetch##%s" + main;
  const std::string multiplying =
      "/env/site-packages/lib/ops.py(70): mm\n" + script + "(5): forward" + main;
  for (std::int64_t number = 0; number <= sketched_steps; ++number) {
    const std::int64_t base_ns = number * ms;
    sink.add(trace::CounterSample{base_ns, static_cast<double>(base_ns) / 2, job.thread,
                                  catalog.intern("cpu_time"), catalog.intern("ns")});
    if (number == sketched_steps) break;
    sketch_step(job, number, base_ns);
    sample(job.thread, fetching, {base_ns, base_ns + 400 * us}, 400 * us, ThreadState::sleeping);
    sample(job.thread, multiplying, {base_ns + 400 * us, base_ns + ms}, 600 * us,
           ThreadState::running);
  }
  const trace::ThreadId worker = catalog.threads.add({job.source, 20, 20, "worker"});
  const Interval run{0, sketched_steps * ms};
  sample(worker, "data.py(1): read", run, 2 * ms, ThreadState::waiting_for_storage);
  sample(worker, "data.py(2): decode", run, 6 * ms, ThreadState::running);
}

inline std::unique_ptr<Document> sketched_job(std::int64_t ranks = 1) {
  trace::ModelBuilder builder;
  sketch_job(builder, ranks);
  return std::make_unique<Document>("job", std::move(builder).finish());
}

}  // namespace stepscope::viewer
