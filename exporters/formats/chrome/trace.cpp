// A Chrome trace in PyTorch's dialect. What that has no place for goes under "stepscope" keys.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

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
  explicit Ids(const RankPieces& rank)
      : catalog_{rank.summary().catalog}, least_room_{rank.is_divided() ? room_to_grow : 0} {}

  // Gives each source that has ids for the first time its range of them.
  void begin(const LinkedRank& piece) {
    std::map<trace::SourceId, std::int64_t> highest;
    const auto see = [&](const auto& event, std::int64_t id) {
      if (id < 0) return;
      std::int64_t& known = highest[catalog_.source_of(event)];
      known = std::max(known, id);
    };
    for (const trace::Span& span : piece.events.spans) {
      see(span, std::max(span.correlation, span.sequence));
      if (span.correlation == 0) next_ = std::max<std::uint64_t>(next_, 1);
    }
    for (const trace::GpuEvent& event : piece.events.gpu)
      see(event, std::max({event.correlation, event.operator_id, event.waits_for}));
    for (const auto& [source, id] : highest) {
      if (offsets_.try_emplace(source, next_).second)
        next_ += std::max(static_cast<std::uint64_t>(id) + 1, least_room_);
    }
  }

  std::int64_t operator()(const auto& event, std::int64_t id) const {
    if (id < 0) return absent;
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(id) +
                                     offsets_.at(catalog_.source_of(event)));
  }

 private:
  // Later pieces have higher ids, but no process counts this far.
  static constexpr std::uint64_t room_to_grow = std::uint64_t{1} << 40U;

  const trace::Catalog& catalog_;
  std::uint64_t least_room_;
  std::map<trace::SourceId, std::uint64_t> offsets_;
  std::uint64_t next_ = 0;
};

class TraceWriter {
 public:
  TraceWriter(const RankPieces& rank, EventList& events) : rank_{rank}, events_{events} {}

  void write(const Piece& piece) {
    const trace::RankEvents& own = piece.rank.events;
    tracks_.begin(piece.rank);
    ids_.begin(piece.rank);
    for (const trace::Step& step : own.steps) {
      if (piece.time.contains(step.start_ns)) write_step(step);
    }
    for (SpanIndex index = 0; index < own.spans.size(); ++index) {
      const Interval time = interval_of(own.spans[index]);
      if (piece.time.contains(time.start_ns)) {
        write_span(piece.rank, index, time);
      } else if (piece.is_first) {
        // What was open around the first step is shown, but does not stretch the picture.
        if (const auto part = part_in(window_, time); part && time.start_ns < window_.start_ns)
          write_span(piece.rank, index, *part);
      }
    }
    for (std::size_t index = 0; index < own.gpu.size(); ++index) {
      if (window_.contains(piece.rank.launches[index].issued_ns))
        write_gpu_event(piece.rank, index);
    }
    memory_.write(piece);
  }

  void write_summaries() {
    const LinkedRank& summary = rank_.summary();
    for (const trace::Compile& compile : summary.events.compiles) {
      if (window_.contains(compile.start_ns)) write_compile(compile);
    }
    for (const trace::CounterSample& sample : summary.events.counters) {
      if (sample.unit != trace::TextId{} || !std::isfinite(sample.value) ||
          !window_.contains(sample.time_ns))
        continue;
      events_.counter({"counter", catalog_[sample.name], tracks_.of(sample.thread), sample.time_ns},
                      fmt::format("{}", sample.value));
    }
    write_readings(summary, window_, tracks_, events_);
  }

 private:
  void write_step(const trace::Step& step) {
    Members facts;
    facts.any_number("number", step.number)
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

  void write_span(const LinkedRank& piece, SpanIndex index, const Interval& time) {
    const trace::Span& span = piece.events.spans[index];
    const Kind kind = piece.site(span).kind;
    Members arguments;
    arguments
        .number(kind == Kind::runtime ? "correlation" : "External id", ids_(span, span.correlation))
        .number("Sequence number", ids_(span, span.sequence));
    if (span.sequence != absent) arguments.number("Fwd thread id", kind == Kind::backward ? 1 : 0);
    arguments.append(descriptions_.of(span.site, span.arguments, span.module));
    const EventList::Event event{category_of(kind), piece.name(span), tracks_.of(span.thread),
                                 time.start_ns};
    if (kind == Kind::mark && span.duration_ns == 0) {
      events_.instant(event, arguments);
    } else {
      events_.complete(event, time.duration_ns(), arguments);
    }

    const std::vector<SpanIndex>& forward = piece.attribution.forward;
    const SpanIndex parent = piece.nesting.parent[index];
    if (parent == no_span || forward[parent] != forward[index])
      write_flow(piece, "fwdbwd", forward[index], event);
  }

  void write_gpu_event(const LinkedRank& piece, std::size_t index) {
    const trace::GpuEvent& gpu = piece.events.gpu[index];
    const analyzer::Launch& launch = piece.launches[index];
    const Kind kind = piece.site(gpu).kind;
    Members arguments;
    arguments.number("External id", ids_(gpu, gpu.operator_id))
        .number("correlation", ids_(gpu, gpu.correlation))
        .number("wait_on_cuda_event_record_corr_id", ids_(gpu, gpu.waits_for))
        .number("device", catalog_.devices[gpu.device].index)
        // Holistic Trace Analysis counts whatever has a stream as busy time.
        .any_number(trace::is_gpu_work(kind) ? "stream" : "on stream", gpu.stream)
        .append(descriptions_.of(gpu.site, gpu.arguments, {}));
    const EventList::Event event{category_of(kind), piece.name(gpu), tracks_.of(gpu), gpu.start_ns};
    events_.complete(event, gpu.duration_ns, arguments);
    if (trace::is_gpu_work(kind))
      write_flow(piece, "ac2g", launch.call != no_span ? launch.call : launch.op, event);
  }

  void write_flow(const LinkedRank& piece, std::string_view name, SpanIndex from,
                  const EventList::Event& to) {
    if (from == no_span) return;
    const trace::Span& cause = piece.events.spans[from];
    if (cause.start_ns < window_.start_ns) return;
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

  const RankPieces& rank_;
  EventList& events_;
  const trace::Catalog& catalog_ = rank_.summary().catalog;
  Interval window_ = rank_.window();
  Tracks tracks_{rank_.summary(), events_};
  MemoryWriter memory_{rank_, tracks_, events_};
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

void write_chrome(const RankPieces& rank, const ExportContext& context, Output& out) {
  chrome::EventList events{out, context.origin_ns - context.chrome_base_ns};
  chrome::TraceWriter writer{rank, events};
  rank.for_each(RankPieces::With::all_events, [&](const Piece& piece) {
    if (piece.is_first) {
      out << "{\n";
      chrome::write_header(rank, piece.rank, context, out);
      out << "\"traceEvents\": [";
    }
    writer.write(piece);
  });
  writer.write_summaries();
  out << "\n]\n}\n";
}

}  // namespace stepscope::exporters
