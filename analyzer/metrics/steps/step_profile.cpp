#include "analyzer/metrics/steps/step_profile.h"

#include <algorithm>

#include "analyzer/link/host/loop_walk.h"
#include "trace/model/process_facts.h"

namespace stepscope::analyzer {
namespace {

using In = Difference::In;
using trace::Kind;

void add_time(StepProfile::Entry& entry, const Interval& time, SpanIndex span) {
  entry.ns += time.duration_ns();
  if (time.duration_ns() < entry.longest.duration_ns()) return;
  entry.longest = time;
  entry.span = span;
}

void add_call(const LinkedRank& rank, StepProfile::Entry& entry, SpanIndex span) {
  ++entry.count;
  if (span != no_span) entry.shapes.insert(rank.catalog[rank.events.spans[span].arguments].shapes);
}

void add_host_time(const LinkedRank& rank, const Interval& time, StepProfile& profile,
                   auto&& counts) {
  const auto entry = [&](In in, SpanIndex span) -> StepProfile::Entry& {
    const auto name = span == no_span ? trace::TextId{} : rank.site(rank.events.spans[span]).name;
    return profile.entries[{in, name}];
  };
  const auto open = [&](SpanIndex span) {
    if (!counts(rank.events.spans[span])) return false;
    add_call(rank, entry(In::host, span), span);
    return true;
  };
  walk_loop(rank, time, open, [&](const Stretch& stretch) {
    const bool is_gap = stretch.inside == no_span;
    const SpanIndex span = is_gap ? stretch.after : stretch.inside;
    StepProfile::Entry& spender = entry(is_gap ? In::gap : In::host, span);
    spender.count += is_gap;
    add_time(spender, spender.host_time.emplace_back(stretch.time), span);
  });
}

template <class Event>
std::span<const Event> events_in(const std::vector<Event>& events, const Interval& time) {
  const auto first_from = [&](std::int64_t time_ns) {
    return std::ranges::partition_point(
        events, [&](const Event& event) { return trace::time_of(event) < time_ns; });
  };
  return {first_from(time.start_ns), first_from(time.end_ns)};
}

}  // namespace

StepProfile::StepProfile(const LinkedRank& rank, const trace::Step& profiled) : step{profiled} {
  const Interval time = interval_of(step);
  add_host_time(rank, time, *this,
                [&](const trace::Span& span) { return is_loop_work(rank, span); });
  has_ranges =
      !step.has_stored_detail() && std::ranges::any_of(rank.spans_in(time), [&](SpanIndex at) {
        // Long pauses are kept in any step.
        return !trace::is_pause(rank.site(rank.events.spans[at]).role);
      });

  for (const GpuIndex at : rank.work_issued_in(time)) {
    const trace::GpuEvent& event = rank.events.gpu[at];
    Entry& entry = entries[{In::gpu, rank.site(event).name}];
    add_call(rank, entry, rank.launches[at].op);
    add_time(entry, interval_of(event), rank.launches[at].op);
    entry.gpu_work.push_back(at);
  }
  for (const trace::Compile& compile : events_in(rank.events.compiles, time)) {
    if (compile.duration_ns == 0) continue;
    Entry& entry = entries[{In::compile, compile.function}];
    add_call(rank, entry, no_span);
    add_time(entry, interval_of(compile), no_span);
    if (entry.longest == interval_of(compile)) entry.compile = &compile;
  }
  for (const trace::MemoryEvent& event : events_in(rank.events.memory, time)) {
    if (event.action != trace::MemoryAction::allocate) continue;
    ++allocations;
    allocated_bytes += std::min(event.bytes, INT64_MAX - allocated_bytes);
  }
}

void StepProfile::borrow_ranges(const LinkedRank& rank, const trace::Step& lender) {
  entries.clear();
  add_host_time(rank, interval_of(lender), *this, [&](const trace::Span& span) {
    return rank.is_in_loop(span) && rank.site(span).kind == Kind::range;
  });
  has_ranges = true;
}

const StepProfile::Entry& StepProfile::operator[](const Key& key) const {
  static const Entry none;
  const auto found = entries.find(key);
  return found == entries.end() ? none : found->second;
}

}  // namespace stepscope::analyzer
