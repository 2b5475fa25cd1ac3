// A Chrome trace in PyTorch's dialect. What that has no place for goes under "stepscope" keys.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "exporters/formats/chrome/descriptions.h"
#include "exporters/formats/chrome/header.h"
#include "exporters/formats/chrome/memory.h"
#include "exporters/formats/chrome/readings.h"
#include "exporters/formats/chrome/tracks.h"

namespace stepscope::exporters {
namespace chrome {
namespace {

using analyzer::LinkedRank;
using analyzer::no_span;
using analyzer::SpanIndex;
using trace::absent;
using trace::Kind;

std::string_view category_of(Kind kind) {
  switch (kind) {
    case Kind::op:
    case Kind::backward: return "cpu_op";
    case Kind::module:
    case Kind::frame: return "python_function";
    case Kind::runtime: return "cuda_runtime";
    case Kind::overhead: return "overhead";
    case Kind::kernel:
    case Kind::graph: return "kernel";
    case Kind::memcpy: return "gpu_memcpy";
    case Kind::memset: return "gpu_memset";
    case Kind::gpu_sync: return "cuda_sync";
    case Kind::gpu_range: return "gpu_user_annotation";
    case Kind::range:
    case Kind::mark: break;
  }
  return "user_annotation";
}

// Ids are unique within a source, and the file is one source. Readers take 0 for "none".
class Ids {
 public:
  explicit Ids(const LinkedRank& rank)
      : catalog_{rank.catalog}, offsets_(rank.catalog.sources.size()) {
    std::vector<std::int64_t> highest(offsets_.size());
    bool uses_zero = false;
    const auto see = [&](const auto& event, std::int64_t id) {
      highest[index_of(event)] = std::max(highest[index_of(event)], id);
    };
    for (const trace::Span& span : rank.events.spans) {
      see(span, std::max(span.correlation, span.sequence));
      uses_zero = uses_zero || span.correlation == 0;
    }
    for (const trace::GpuEvent& event : rank.events.gpu)
      see(event, std::max({event.correlation, event.operator_id, event.waits_for}));
    std::uint64_t next = uses_zero ? 1 : 0;
    for (const trace::SourceId id : rank.events.sources) {
      const auto source = static_cast<std::size_t>(id);
      offsets_[source] = next;
      if (highest[source] > 0) next += static_cast<std::uint64_t>(highest[source]) + 1;
    }
  }

  std::int64_t operator()(const auto& event, std::int64_t id) const {
    if (id < 0) return absent;
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(id) + offsets_[index_of(event)]);
  }

 private:
  std::size_t index_of(const auto& event) const {
    return static_cast<std::size_t>(catalog_.source_of(event));
  }

  const trace::Catalog& catalog_;
  std::vector<std::uint64_t> offsets_;
};

class TraceWriter {
 public:
  TraceWriter(const LinkedRank& rank, EventList& events) : rank_{rank}, events_{events} {}

  void write() {
    for (const trace::Step& step : rank_.events.steps) write_step(step);
    for (SpanIndex index = 0; index < rank_.events.spans.size(); ++index) write_span(index);
    for (std::size_t index = 0; index < rank_.events.gpu.size(); ++index)
      write_gpu_event(rank_.events.gpu[index], rank_.launches[index]);
    for (const trace::Compile& compile : rank_.events.compiles) write_compile(compile);
    for (const trace::CounterSample& sample : rank_.events.counters) {
      if (sample.unit != trace::TextId{} || !std::isfinite(sample.value)) continue;
      events_.counter({"counter", catalog_[sample.name], tracks_.of(sample.thread), sample.time_ns},
                      fmt::format("{}", sample.value));
    }
    write_memory(rank_, tracks_, events_);
    write_readings(rank_, tracks_, events_);
  }

 private:
  void write_step(const trace::Step& step) {
    Members facts;
    facts.json("number", std::to_string(step.number))
        .number("loader_wait_ns", step.loader_wait_ns)
        .number("gpu_done_ns", step.gpu_done_ns)
        .number("compile_ns", step.compile_ns)
        .number("garbage_collection_ns", step.garbage_collection_ns)
        .number("checkpoint_ns", step.checkpoint_ns)
        .number("evaluation_ns", step.evaluation_ns)
        .number("peak_bytes", step.peak_bytes);
    if (!step.has_detail) facts.json("has_detail", "false");
    if (step.inferred) facts.json("inferred", "true");
    events_.complete({"user_annotation", "ProfilerStep#" + std::to_string(step.number),
                      tracks_.of_steps(step.source), step.start_ns},
                     step.duration_ns, Members{}.object("stepscope step", facts));
  }

  void write_span(SpanIndex index) {
    const trace::Span& span = rank_.events.spans[index];
    const Kind kind = rank_.site(span).kind;
    Members arguments;
    arguments
        .number(kind == Kind::runtime ? "correlation" : "External id", ids_(span, span.correlation))
        .number("Sequence number", ids_(span, span.sequence));
    if (span.sequence != absent) arguments.number("Fwd thread id", kind == Kind::backward ? 1 : 0);
    arguments.append(descriptions_.of(span.site, span.arguments, span.module));
    const EventList::Event event{category_of(kind), rank_.name(span), tracks_.of(span.thread),
                                 span.start_ns};
    if (kind == Kind::mark && span.duration_ns == 0) {
      events_.instant(event, arguments);
    } else {
      events_.complete(event, span.duration_ns, arguments);
    }

    const std::vector<SpanIndex>& forward = rank_.attribution.forward;
    const SpanIndex parent = rank_.nesting.parent[index];
    if (parent == no_span || forward[parent] != forward[index])
      write_flow("fwdbwd", forward[index], event);
  }

  void write_gpu_event(const trace::GpuEvent& gpu, const analyzer::Launch& launch) {
    const Kind kind = rank_.site(gpu).kind;
    Members arguments;
    arguments.number("External id", ids_(gpu, gpu.operator_id))
        .number("correlation", ids_(gpu, gpu.correlation))
        .number("wait_on_cuda_event_record_corr_id", ids_(gpu, gpu.waits_for))
        .number("device", catalog_.devices[gpu.device].index)
        // Holistic Trace Analysis counts whatever has a stream as busy time.
        .json(trace::is_gpu_work(kind) ? "stream" : "on stream", std::to_string(gpu.stream))
        .append(descriptions_.of(gpu.site, gpu.arguments, {}));
    const EventList::Event event{category_of(kind), rank_.name(gpu), tracks_.of(gpu), gpu.start_ns};
    events_.complete(event, gpu.duration_ns, arguments);
    if (trace::is_gpu_work(kind))
      write_flow("ac2g", launch.call != no_span ? launch.call : launch.op, event);
  }

  void write_flow(std::string_view name, SpanIndex from, const EventList::Event& to) {
    if (from == no_span) return;
    const trace::Span& cause = rank_.events.spans[from];
    events_.flow(name, tracks_.of(cause.thread), cause.start_ns, to.track, to.time_ns);
  }

  void write_compile(const trace::Compile& compile) {
    const std::string name =
        fmt::format("{} {}", name_of(compile.action), catalog_[compile.function]);
    events_.complete(
        {"stepscope_compile", name, tracks_.of_compiles(compile.thread), compile.start_ns},
        compile.duration_ns,
        Members{}
            .text("action", name_of(compile.action))
            .text("function", catalog_[compile.function])
            .text("location", catalog_[compile.location])
            .number("variant", compile.variant)
            .text("reason", catalog_[compile.reason])
            .text("guard", catalog_[compile.guard])
            .text("guard_kind", name_of(compile.guard_kind))
            .text("old_value", catalog_[compile.old_value])
            .text("new_value", catalog_[compile.new_value])
            .number("thread", tracks_.of(compile.thread).tid));
  }

  const LinkedRank& rank_;
  EventList& events_;
  const trace::Catalog& catalog_ = rank_.catalog;
  Tracks tracks_{rank_, events_};
  Descriptions descriptions_{catalog_};
  Ids ids_{rank_};
};

}  // namespace
}  // namespace chrome

// Always before the origin, since time 0 marks a GPU record as having none. Within about a week of
// it, so that a reader's doubles keep the nanoseconds.
std::int64_t choose_chrome_base_ns(std::int64_t origin_ns, std::optional<std::int64_t> previous) {
  constexpr std::int64_t hour_ns = 3'600'000'000'000;
  constexpr std::int64_t week_ns = hour_ns * 24 * 7;
  if (previous && *previous < origin_ns && origin_ns - *previous < 2 * week_ns) return *previous;
  if (origin_ns <= 0) return origin_ns - 1000;
  return (origin_ns - hour_ns) / week_ns * week_ns;
}

void write_chrome(const analyzer::LinkedRank& rank, const ExportContext& context, Output& out) {
  out << "{\n";
  chrome::write_header(rank, context, out);
  out << "\"traceEvents\": [";
  chrome::EventList events{out, context.origin_ns - context.chrome_base_ns};
  chrome::TraceWriter{rank, events}.write();
  out << "\n]\n}\n";
}

}  // namespace stepscope::exporters
