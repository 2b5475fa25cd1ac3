// long_run TRACE SPANS [STEPS]: writes a made-up training run on one GPU, with that many spans and
// kernels. With STEPS, steps without detail lie between those that have it, as under a budget.
#include <random>
#include <string>

#include "tests/support/trace_sketch.h"
#include "trace/store/writer.h"

namespace stepscope::trace {
namespace {

constexpr int layers = 48;

// As a recorder does, it writes each span when it ends.
class Run {
 public:
  explicit Run(Sink& sink) : job_{sink, {.framework = "stepscope"}} {
    job_.catalog.sources[job_.source].categories = Provenance::declared;
  }

  std::int64_t spans() const { return spans_; }

  void step(std::int64_t number) {
    const std::int64_t start_ns = now_ns_;
    span({.site = job_.site("next batch", Kind::range, Role::loader_wait)}, [&] { pass(20'000); });
    for (int layer = 0; layer < layers; ++layer) forward(layer);
    span({.site = job_.site("backward", Kind::range, Role::backward_pass)}, [&] {
      for (int layer = layers; layer-- > 0;) backward(layer);
    });
    span({.site = job_.site("Adam", Kind::range, Role::optimizer_step)},
         [&] { op("fused_adam", Role::elementwise); });
    span({.correlation = ++correlation_,
          .site = job_.site("cudaStreamSynchronize", Kind::runtime, Role::sync)},
         [&] { now_ns_ = std::max(now_ns_, gpu_free_ns_); });
    log_loss(number);
    job_.step(number, start_ns, now_ns_);
    step_ns_ = now_ns_ - start_ns;
  }

  void summarized_step(std::int64_t number) {
    const std::int64_t start_ns = now_ns_;
    now_ns_ += step_ns_ - step_ns_ / 100;
    pass(step_ns_ / 100);
    log_loss(number);
    job_.sink.add(Step{.number = number,
                       .start_ns = start_ns,
                       .duration_ns = now_ns_ - start_ns,
                       .loader_wait_ns = 20'000,
                       .peak_bytes = layers << 20,
                       .source = job_.source,
                       .has_detail = false});
  }

 private:
  void log_loss(std::int64_t number) {
    job_.sink.add(CounterSample{now_ns_, 1 / (1 + 0.01 * static_cast<double>(number)), job_.thread,
                                job_.catalog.intern("loss")});
  }

  void pass(std::int64_t ns) { now_ns_ += ns / 2 + static_cast<std::int64_t>(random_() % ns); }

  void span(Span span, auto&& inside) {
    span.start_ns = now_ns_;
    span.thread = job_.thread;
    pass(1000);
    inside();
    pass(1000);
    span.duration_ns = now_ns_ - span.start_ns;
    job_.sink.add(span);
    ++spans_;
  }

  // An operator, the views and checks inside it, its launch and its kernel.
  void op(const std::string& name, Role role) {
    const Arguments cost{.shapes = job_.catalog.intern("[[512,512],[512,512]]"),
                         .flops = role == Role::matmul ? 268'435'456 : 262'144,
                         .bytes = 3'145'728};
    span({.site = job_.site(name, Kind::op, role), .arguments = job_.catalog.intern(cost)}, [&] {
      span({.site = job_.site("view", Kind::op, Role::view)},
           [&] { span({.site = job_.site("as_strided", Kind::op, Role::view)}, [] {}); });
      span({.site = job_.site("empty", Kind::op)}, [] {});
      span({.correlation = ++correlation_,
            .site = job_.site("cudaLaunchKernel", Kind::runtime, Role::launch)},
           [] {});
    });
    const std::int64_t start_ns = std::max(now_ns_, gpu_free_ns_) + 1000;
    gpu_free_ns_ = start_ns + (role == Role::matmul ? 30'000 : 4000);
    job_.on_gpu(name + "_kernel", start_ns, gpu_free_ns_,
                {.stream = 7, .correlation = correlation_});
    ++spans_;
  }

  void activation(int layer, MemoryAction action) {
    job_.memory({.time_ns = now_ns_,
                 .address = layer,
                 .bytes = 1 << 20,
                 .action = action,
                 .category = Category::activation});
  }

  void forward(int layer) {
    const TextId path = job_.catalog.intern("layers." + std::to_string(layer));
    span({.site = job_.site("Block", Kind::module), .module = path}, [&] {
      op("layer_norm", Role::normalization);
      op("linear", Role::matmul);
      op("gelu", Role::elementwise);
      activation(layer, MemoryAction::allocate);
    });
  }

  void backward(int layer) {
    span({.site = job_.site("BlockBackward", Kind::backward)}, [&] {
      op("gelu_backward", Role::elementwise);
      op("matmul", Role::matmul);
      op("matmul", Role::matmul);
      op("layer_norm_backward", Role::normalization);
      activation(layer, MemoryAction::free);
    });
  }

  test::TraceSketch job_;
  std::minstd_rand random_;
  std::int64_t now_ns_ = 0;
  std::int64_t gpu_free_ns_ = 0;
  std::int64_t correlation_ = 0;
  std::int64_t spans_ = 0;
  std::int64_t step_ns_ = 0;  // Of the latest with detail.
};

}  // namespace
}  // namespace stepscope::trace

int main(int argc, char** argv) {
  namespace trace = stepscope::trace;
  if (argc != 3 && argc != 4) return 2;
  trace::Writer writer{argv[1], trace::Writer::Mode::bulk};
  trace::Run run{writer};
  const std::int64_t wanted_spans = std::strtoll(argv[2], nullptr, 10);
  const std::int64_t wanted_steps = argc == 4 ? std::strtoll(argv[3], nullptr, 10) : 0;
  for (std::int64_t number = 0; run.spans() < wanted_spans || number < wanted_steps; ++number) {
    if (run.spans() * wanted_steps <= number * wanted_spans) {
      run.step(number);
    } else {
      run.summarized_step(number);
    }
  }
  writer.finish();
}
