#include "analyzer/replay/profiler_cost.h"

#include <algorithm>
#include <optional>

#include "analyzer/replay/detail_cost.h"
#include "analyzer/replay/near_search.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

// The prices are means, which say little about a few events.
constexpr std::size_t fewest_spans = 500;
constexpr int spans_to_a_knot = 8;
constexpr double most_of_a_stretch = 0.75;

// In nanoseconds. Each is the lowest that was measured, on a fast core.
struct Prices {
  double of(Kind kind) const {
    if (kind == Kind::op || kind == Kind::backward) return op;
    if (kind == Kind::frame || kind == Kind::module) return frame;
    return kind == Kind::range ? range : 0;
  }

  double op = 0;
  double range = 0;
  double frame = 0;
  double memory_event = 0;
};

// The quickest built-in functions take next to no time, so what they last is the tracer's.
double frame_price(const LinkedRank& rank) {
  constexpr std::size_t enough = 10'000;
  std::vector<std::int64_t> durations_ns;
  for (const trace::Span& span : rank.events.spans) {
    if (rank.site(span).kind == Kind::frame) durations_ns.push_back(span.duration_ns);
    if (durations_ns.size() == enough) break;
  }
  return std::min(static_cast<double>(quantile(std::move(durations_ns), 0.05)), traced_frame_ns);
}

std::optional<Prices> prices_of(const LinkedRank& rank) {
  const trace::SourceFacts& facts = rank.events.facts;
  if (facts.framework == trace::Framework::engine)
    return Prices{.op = 50, .range = 25, .frame = 25, .memory_event = 25};
  if (facts.framework != trace::Framework::pytorch) return std::nullopt;
  // Most ranges of a recording come with a hook in Python.
  if (facts.tool == trace::Tool::recorder)
    return Prices{.op = 250, .range = 5'000, .memory_event = 60};
  if (facts.tool != trace::Tool::profiler) return std::nullopt;
  const double op = facts.requested.shapes ? 310 : 230;
  return Prices{.op = op, .range = op, .frame = frame_price(rank), .memory_event = 50};
}

// How many times the estimate the steps with detail take longer than those without, if that stands
// out of their noise. Waits for a GPU may hide the cost, so the estimate is never lowered.
double correction_of(const LinkedRank& rank, const ProfilerCost& estimate) {
  constexpr double most = 8;
  const std::optional<std::int64_t> added_ns = measure_detail_ns(rank.step_facts);
  if (!added_ns) return 1;
  std::vector<std::int64_t> estimates_ns;
  estimates_ns.reserve(rank.periods.size());
  for (const Interval& step : rank.periods)
    estimates_ns.push_back(static_cast<std::int64_t>(estimate.in(step)));
  const std::int64_t estimate_ns = lower_median(std::move(estimates_ns));
  if (estimate_ns <= 0) return 1;
  return std::clamp(static_cast<double>(*added_ns) / static_cast<double>(estimate_ns), 1.0, most);
}

}  // namespace

ProfilerCost::ProfilerCost(const LinkedRank& rank) {
  if (rank.events.spans.size() < fewest_spans) return;
  spread(rank, 1);
  if (const double factor = correction_of(rank, *this); factor > 1) spread(rank, factor);
}

void ProfilerCost::spread(const LinkedRank& rank, double factor) {
  const std::optional<Prices> prices = prices_of(rank);
  if (!prices) return;
  knots_.assign(1, {rank.events.spans.front().start_ns, 0});
  auto memory = rank.events.memory.begin();
  double owed_ns = 0;
  int count = 0;
  for (const trace::Span& span : rank.events.spans) {
    if (!rank.is_in_loop(span)) continue;
    if (++count > spans_to_a_knot && span.start_ns > knots_.back().time_ns) {
      for (; memory != rank.events.memory.end() && memory->time_ns < span.start_ns; ++memory)
        owed_ns +=
            rank.loop_threads[static_cast<std::size_t>(memory->thread)] ? prices->memory_event : 0;
      const auto [since_ns, before_ns] = knots_.back();
      const double most_ns = most_of_a_stretch * static_cast<double>(span.start_ns - since_ns);
      knots_.push_back({span.start_ns, before_ns + std::min(factor * owed_ns, most_ns)});
      owed_ns = 0;
      count = 1;
    }
    owed_ns += prices->of(rank.site(span).kind);
  }
}

double ProfilerCost::before(std::int64_t time_ns) const {
  const auto next = first_after(knots_, time_ns);
  if (next == knots_.begin()) return 0;
  const Knot& last = next[-1];
  if (next == knots_.end()) return last.before_ns;
  return last.before_ns + (next->before_ns - last.before_ns) *
                              static_cast<double>(time_ns - last.time_ns) /
                              static_cast<double>(next->time_ns - last.time_ns);
}

}  // namespace stepscope::analyzer
