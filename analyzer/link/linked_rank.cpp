#include "analyzer/link/linked_rank.h"

#include <algorithm>
#include <optional>

#include "analyzer/link/passes.h"
#include "base/large_array.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

std::vector<GpuIndex> sort_by_issue(const LinkedRank& rank) {
  std::vector<GpuIndex> order;
  reserve_large(order, rank.events.gpu.size());
  for (const Stream& stream : rank.streams.all) {
    for (const Stream::Work& work : stream.work) order.push_back(work.event);
  }
  sort_nearly_sorted(std::span{order},
                     [&](GpuIndex at) { return std::pair{rank.launches[at].issued_ns, at}; });
  return order;
}

// What was still queued when the trace began belongs to a step before it, whenever it ran.
void backdate_earlier_work(LinkedRank& rank) {
  std::optional<std::int64_t> begin_ns;
  for (const Stream& stream : rank.streams.all) {
    for (const Stream::Work& work : stream.work) {
      if (work.queued_ns >= 0) break;
      if (!begin_ns) begin_ns = extent_of(rank.events).start_ns;
      rank.launches[work.event].issued_ns = *begin_ns;
    }
  }
  if (begin_ns) rank.work_by_issue = sort_by_issue(rank);
}

}  // namespace

Interval extent_of(const trace::RankEvents& events) {
  std::optional<Interval> extent;
  const auto extend = [&](const auto& array) {
    for (const auto& event : array) {
      if (!extent) extent = interval_of(event);
      extent = {std::min(extent->start_ns, event.start_ns),
                std::max(extent->end_ns, event.start_ns + event.duration_ns)};
    }
  };
  extend(events.spans);
  extend(events.gpu);
  extend(events.steps);
  extend(events.compiles);
  return extent.value_or(Interval{});
}

LinkedRank::LinkedRank(const trace::Catalog& names, const trace::RankEvents& rank, StepRange range)
    : catalog{names},
      events{rank},
      nesting{link_nesting(names, rank.spans)},
      launches{link_launches(names, rank, nesting)},
      streams{link_streams(names, rank.gpu, launches)} {
  const Coverage backlogs = link_window_backlogs(*this);
  work_by_issue = sort_by_issue(*this);
  run_together(rank.count(), {[&] { untraced = find_untraced_work(*this) | backlogs; },
                              [this] { loop_threads = find_loop_threads(*this); },
                              [this] { stacks = link_stacks(*this); }});
  pauses = find_pauses(*this);
  const auto link_owners = [this] {
    attribution = attribute(*this);
    allocations = link_allocations(*this);
  };
  const auto link_time = [&] {
    static_cast<StepTable&>(*this) = build_step_table(*this, range);
    backdate_earlier_work(*this);

    collectives = find_collectives(*this);
    waits = find_waits(*this);
    activity = divide_time(*this);
  };
  // Neither reads what the other fills in.
  run_together(rank.count(), {link_time, link_owners});
}

std::ranges::iota_view<SpanIndex, SpanIndex> LinkedRank::spans_in(const Interval& time) const {
  const auto first_from = [this](std::int64_t time_ns) {
    const auto found = std::ranges::lower_bound(events.spans, time_ns, {}, &trace::Span::start_ns);
    return static_cast<SpanIndex>(found - events.spans.begin());
  };
  return {first_from(time.start_ns), first_from(time.end_ns)};
}

std::span<const GpuIndex> LinkedRank::work_issued_in(const Interval& time) const {
  const auto first_from = [this](std::int64_t time_ns) {
    return std::ranges::lower_bound(work_by_issue, time_ns, {},
                                    [this](GpuIndex at) { return launches[at].issued_ns; });
  };
  return {first_from(time.start_ns), first_from(time.end_ns)};
}

std::vector<GpuIndex> LinkedRank::work_launched_by(SpanIndex span) const {
  std::vector<GpuIndex> work;
  const trace::Span& launcher = events.spans[span];
  for (const GpuIndex at : work_issued_in(interval_of(launcher))) {
    const auto is_on_its_thread = [&](SpanIndex issuer) {
      return issuer != no_span && events.spans[issuer].thread == launcher.thread;
    };
    if (is_on_its_thread(launches[at].call) || is_on_its_thread(launches[at].op))
      work.push_back(at);
  }
  return work;
}

std::string_view LinkedRank::function_at(trace::SiteId place) const {
  if (catalog[place].kind != trace::Kind::frame) return {};
  const std::string_view frame = catalog.name(place);
  return frame.substr(frame.rfind(' ') + 1);
}

std::string LinkedRank::place_name(trace::SiteId place) const {
  if (place == trace::SiteId{}) return {};
  std::string text{catalog[catalog[place].file]};
  text.append(":").append(std::to_string(catalog[place].line));
  const std::string_view function = function_at(place);
  if (function.empty()) return text;
  return text + (pytorch::is_top_level(function) ? " (top level)"
                                                 : " (function " + std::string{function} + ')');
}

std::string LinkedRank::location(const Owner& owner) const {
  if (owner.place != trace::SiteId{}) return place_name(owner.place);
  const std::string& path = attribution.modules[owner.module].path;
  const bool is_number =
      !path.empty() && path.find_first_not_of("0123456789.") == std::string::npos;
  return is_number ? "module " + path : path;
}

}  // namespace stepscope::analyzer
