// Sketches of the ranks of a PyTorch job on NCCL, as its profiler would show them. The host runs
// ahead, and waits at the end of each step. Times are in milliseconds.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <stdexcept>
#include <utility>

#include "analyzer/analyze.h"
#include "dialects/gpu/call_names.h"
#include "dialects/pytorch/names.h"
#include "tests/support/trace_sketch.h"

namespace stepscope::analyzer {

inline auto is_near_ms(double wanted, double slack = 0.5) {
  return testing::Optional(testing::AllOf(testing::Ge(std::llround((wanted - slack) * 1e6)),
                                          testing::Le(std::llround((wanted + slack) * 1e6))));
}

class NcclRank {
 public:
  NcclRank(trace::Sink& sink, std::int64_t rank, std::int64_t world_size)
      : sketch{sink, {.framework = "pytorch", .rank = rank, .world_size = world_size}} {}

  void op(std::string_view name, auto&& body, std::int64_t sequence = trace::absent) {
    span(name, pytorch::is_backward(name) ? trace::Kind::backward : trace::Kind::op, sequence,
         body);
  }
  void range(std::string_view name, auto&& body) {
    span(name, trace::Kind::range, trace::absent, body);
  }
  void kernel(std::string_view name, double ms, std::string_view labels = {}) {
    span("cudaLaunchKernel", trace::Kind::runtime, trace::absent, [] {});
    const std::int64_t start_ns = std::max(gpu_ns_, host_ns_);
    gpu_ns_ = start_ns + std::llround(ms * 1e6);
    const trace::Arguments arguments{.extra = sketch.catalog.intern(labels)};
    sketch.on_gpu(
        name, start_ns, gpu_ns_,
        {.stream = 7, .correlation = correlation_, .arguments = sketch.catalog.intern(arguments)});
  }

  // These two give the number of the operator, for its backward node.
  std::int64_t function(std::string_view name, auto&& body) {
    op(name, body, ++sequence_);
    return sequence_;
  }
  std::int64_t product(double ms) {
    return function("aten::mm", [&] { kernel("ampere_bf16_s16816gemm", ms); });
  }
  // A product of a few rows, which is all but a pass over its weights.
  void thin_product(double ms) {
    span(
        "aten::mm", trace::Kind::op, trace::absent, [&] { kernel("ampere_bf16_s16816gemm", ms); },
        "[[4,64],[64,64]]");
  }
  void node(std::string_view name, std::int64_t sequence, auto&& body) {
    op(
        fmt::format("autograd::engine::evaluate_function: {}", name),
        [&] { op(name, body, sequence); }, sequence);
  }
  void backward(std::int64_t sequence, double ms) {
    node("MmBackward0", sequence,
         [&] { op("aten::mm", [&] { kernel("ampere_bf16_s16816gemm", ms); }); });
  }
  void hook(auto&& body) {
    op("autograd::engine::evaluate_function: torch::autograd::AccumulateGrad", body);
  }
  void collective(std::string_view name, double ms, std::int64_t elements = 1 << 24,
                  std::string_view dtype = "Float") {
    const std::string labels = fmt::format(
        R"({{"Collective name":"{}","In msg nelems":{},"dtype":"{}"}})", name, elements, dtype);
    op(fmt::format("c10d::{}_", name), [&] {
      range(fmt::format("nccl:{}", name), [&] { kernel("ncclDevKernel_Generic", ms, labels); });
    });
  }
  // Sends and receives in a batch, which has no labels.
  void exchange_until(double end_ms) {
    range("nccl:coalesced", [&] { kernel("ncclDevKernel_SendRecv", end_ms - gpu_ms()); });
  }
  void think(double ms) { host_ns_ += std::llround(ms * 1e6); }
  void update() {
    range("Optimizer.step#SGD.step", [&] { kernel("multi_tensor_apply_kernel", 0.01); });
  }
  void end_step(bool is_marked = true) {
    span("cudaStreamSynchronize", trace::Kind::runtime, trace::absent,
         [&] { host_ns_ = std::max(host_ns_, gpu_ns_); });
    if (is_marked) sketch.step(steps_++, std::exchange(step_ns_, host_ns_), host_ns_);
  }
  double gpu_ms() const { return static_cast<double>(std::max(gpu_ns_, host_ns_)) / 1e6; }

  test::TraceSketch sketch;

 private:
  void span(std::string_view name, trace::Kind kind, std::int64_t sequence, auto&& body,
            std::string_view shapes = {}) {
    const bool is_call = kind == trace::Kind::runtime;
    const std::int64_t start_ns = host_ns_;
    host_ns_ += 100;
    body();
    host_ns_ += 100;
    sketch.sink.add(trace::Span{
        .start_ns = start_ns,
        .duration_ns = host_ns_ - start_ns,
        .correlation = is_call ? ++correlation_ : trace::absent,
        .sequence = sequence,
        .thread = sketch.thread,
        .site =
            sketch.site(name, kind, is_call ? classify_runtime_call(name) : pytorch::role_of(name)),
        .arguments =
            sketch.catalog.intern(trace::Arguments{.shapes = sketch.catalog.intern(shapes)})});
  }

  std::int64_t host_ns_ = 0;
  std::int64_t gpu_ns_ = 0;
  std::int64_t step_ns_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t correlation_ = 0;
  std::int64_t sequence_ = 0;
};

class NcclJob : public testing::Test {
 protected:
  NcclRank& add_rank(std::int64_t rank, std::int64_t world_size) {
    return ranks_.emplace_back(builder_, rank, world_size);
  }
  // Four steps of one rank of eight.
  void steps_of(auto&& passes) {
    NcclRank& rank = add_rank(0, 8);
    for (int step = 0; step < 4; ++step) {
      passes(rank);
      rank.update();
      rank.end_step();
    }
  }

  const Report& report() {
    if (!report_) report_ = analyze(std::move(builder_).finish(), {});
    return *report_;
  }
  Status status_of(std::string_view rule) {
    return std::ranges::find(report().rules, rule, &RuleStatus::rule)->status;
  }
  const Finding& finding_of(std::string_view rule) {
    const auto found = std::ranges::find(report().findings, rule, &Finding::rule);
    if (found == report().findings.end()) throw std::out_of_range{"no " + std::string{rule}};
    return *found;
  }

 private:
  trace::ModelBuilder builder_;
  std::deque<NcclRank> ranks_;
  std::optional<Report> report_;
};

}  // namespace stepscope::analyzer
