// One rank's events with the links between them, computed once. Metrics and rules only read this.
#pragma once

#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "analyzer/link/attribution.h"
#include "analyzer/link/durations.h"
#include "analyzer/link/gpu/streams.h"
#include "analyzer/link/host/pauses.h"
#include "analyzer/link/host/stacks.h"
#include "analyzer/link/indices.h"
#include "analyzer/link/memory/allocations.h"
#include "analyzer/link/steps/step_table.h"
#include "analyzer/parts.h"
#include "base/intervals.h"
#include "trace/model/model.h"

namespace stepscope::analyzer {

struct Nesting {
  // The innermost span of its thread that was open when it began.
  std::vector<SpanIndex> parent;
  // The time in which it was innermost. Python frames and modules take none from their parents.
  Durations self_ns;
};

// An exchange with other ranks: a kernel, or a host range that launches none.
struct Collective {
  Interval time;
  GpuIndex kernel = no_gpu_event;
  SpanIndex span = no_span;  // Itself, or the operator that launched it.
};

// A stretch in which the training loop could not go on until something else had happened.
struct Wait {
  enum class For : std::uint8_t { gpu_result, queue_room, batch, collective };

  For what = For::gpu_result;
  Interval time;
  SpanIndex span = no_span;  // None for a wait that only shows as a gap.
  // False if all was ready, so that it only would have waited had the host come sooner.
  bool blocked = false;
  std::vector<GpuIndex> gpu_work;
  std::size_t collective = 0;  // In LinkedRank::collectives.
};

using trace::StepRange;

class LinkedRank : public StepTable {
 public:
  LinkedRank(const trace::Catalog& names, const trace::RankEvents& rank, StepRange range = {});

  const trace::Site& site(const auto& event) const { return catalog[event.site]; }
  std::string_view name(const auto& event) const { return catalog.name(event.site); }

  // The indices of the spans that began in the window, and of the GPU events issued in it.
  auto selected_spans() const { return spans_in(window); }
  auto selected_gpu_events() const {
    return std::views::iota(GpuIndex{0}, static_cast<GpuIndex>(events.gpu.size())) |
           std::views::filter([this](GpuIndex at) { return is_selected(at); });
  }
  // Not so for the work of the step before a window of detail, which is traced only by chance.
  bool is_selected(GpuIndex at) const {
    const Launch& launch = launches[at];
    return window.contains(launch.issued_ns) && (launch.call != no_span || launch.op != no_span ||
                                                 !summarized.contains(launch.issued_ns));
  }

  // The spans of any thread that began in that time.
  std::ranges::iota_view<SpanIndex, SpanIndex> spans_in(const Interval& time) const;
  // The kernels, copies and memsets that were issued in that time, in that order. None impossible.
  std::span<const GpuIndex> work_issued_in(const Interval& time) const;
  // Those that the span, or anything inside it, launched.
  std::vector<GpuIndex> work_launched_by(SpanIndex span) const;

  bool is_in_loop(const trace::Span& span) const {
    return loop_threads[static_cast<std::size_t>(span.thread)];
  }
  bool has_gpu_work() const { return !streams.all.empty(); }
  // The span itself or the nearest around it that passes the test, or no_span.
  SpanIndex enclosing(SpanIndex span, auto&& test) const {
    while (span != no_span && !test(events.spans[span])) span = nesting.parent[span];
    return span;
  }
  // "train.py:88", or "train.py:80 (function step)" where only the function is known: the nearest
  // place in the user's code at or around a span, or its forward operator. May be empty.
  std::string user_location(SpanIndex span) const { return place_name(attribution.of(span).place); }
  std::string place_name(trace::SiteId place) const;
  // The function of a place that is a Python frame, whose line is only where that begins.
  std::string_view function_at(trace::SiteId place) const;
  // For a finding: the user's line, or else the module's path. May be empty.
  std::string location(const Owner& owner) const;
  std::string location(SpanIndex span) const { return location(attribution.of(span)); }

  const trace::Catalog& catalog;
  const trace::RankEvents& events;
  Nesting nesting;
  std::vector<Launch> launches;  // One for each GPU event.
  Streams streams;
  std::vector<GpuIndex> work_by_issue;
  Coverage untraced;  // Gaps in streams that launches without a record account for.
  // By thread: the main one, and those that take turns with it, as autograd's do.
  std::vector<bool> loop_threads;
  Stacks stacks;
  LoopPauses pauses;
  Attribution attribution;
  Allocations allocations;

  std::vector<Collective> collectives;  // In the order in which they were issued.
  std::vector<Wait> waits;              // In order, and apart from each other.
  ByPart<Coverage> activity;            // Each moment of the trace is in exactly one.
};

}  // namespace stepscope::analyzer
