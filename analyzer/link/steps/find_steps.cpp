// Markers, updates and periods become steps here, and the first of these that convinces wins.
// Markers are held against the work that they should enclose, and a period against the calls,
// ranges and other work around it. Where none convinces there are no steps, since wrong ones would
// make every figure per step wrong.
#include <algorithm>
#include <iterator>
#include <map>

#include "analyzer/link/passes.h"
#include "analyzer/link/steps/capture_windows.h"
#include "analyzer/link/steps/named_ranges.h"
#include "analyzer/link/steps/step_passes.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/link/steps/updates.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

using trace::Step;

// Whether two optimizers take turns. They may be of one class, as a GAN's often are.
bool alternate(std::span<const Update> updates) {
  std::size_t turns = 0;
  for (std::size_t at = 2; at < updates.size(); ++at) {
    turns += updates[at].is_by_same_optimizer(updates[at - 2]) &&
             !updates[at].is_by_same_optimizer(updates[at - 1]);
  }
  return turns >= 2 && turns * 2 > updates.size() - 2;
}

// Of several that are as busy, the first.
trace::TextId busiest_optimizer(std::span<const Update> updates) {
  std::map<trace::TextId, std::int64_t> counts;
  for (const Update& update : updates) ++counts[update.optimizer];
  return std::ranges::max(updates, {}, [&](const Update& each) { return counts[each.optimizer]; })
      .optimizer;
}

std::int64_t first_work_ns(const LinkedRank& rank, const Interval& window, const Update& first) {
  for (const SpanIndex index : rank.spans_in({window.start_ns, first.time.start_ns})) {
    const trace::Span& span = rank.events.spans[index];
    if (rank.is_in_loop(span) && rank.site(span).kind != trace::Kind::frame) return span.start_ns;
  }
  return first.time.start_ns;
}

// As when a GAN trains each of its networks for a while.
bool is_in_a_row(std::span<const Update> updates, std::size_t at) {
  const trace::TextId own = updates[at].optimizer;
  return updates[at - 1].optimizer == own ||
         (at + 1 < updates.size() && updates[at + 1].optimizer == own);
}

// As in a recording, the busiest optimizer counts the steps, and so does one that updates twice in
// a row. A step ends with its last update.
std::vector<Interval> steps_from_updates(const LinkedRank& rank, const Interval& window) {
  const std::vector<Update> updates = find_updates(rank, window);
  if (updates.empty()) return {};
  const bool are_pairs = alternate(updates);
  const trace::TextId counter = busiest_optimizer(updates);

  std::vector<Interval> steps;
  for (std::size_t at = 0; at < updates.size(); ++at) {
    const std::int64_t end_ns = updates[at].time.end_ns;
    if (steps.empty()) {
      steps.push_back({first_work_ns(rank, window, updates[at]), end_ns});
    } else if (are_pairs ? at % 2 == 0
                         : updates[at].optimizer == counter || is_in_a_row(updates, at)) {
      steps.push_back({steps.back().end_ns, end_ns});
    } else {
      steps.back().end_ns = end_ns;
    }
  }
  // Tracing may have begun in the middle of a step.
  if (steps.size() > 1 && rank.spans_in(steps[0]).size() * 4 < rank.spans_in(steps[1]).size() * 3) {
    steps.erase(steps.begin());
  }
  return steps;
}

std::vector<Step> infer_steps(const LinkedRank& rank) {
  const std::vector<Interval> windows = capture_windows(rank);
  std::vector<Interval> times;
  for (const auto infer : {steps_from_updates, steps_from_period}) {
    for (const Interval& window : windows)
      std::ranges::copy(infer(rank, window), std::back_inserter(times));
    if (!times.empty()) break;
  }
  std::vector<Step> steps;
  steps.reserve(times.size());
  for (const Interval& time : times) {
    steps.push_back({.number = std::ssize(steps),
                     .start_ns = time.start_ns,
                     .duration_ns = time.duration_ns(),
                     .source = rank.events.sources.front(),
                     .inferred = true});
  }
  return steps;
}

std::int64_t events_in(const LinkedRank& rank, const Interval& time) {
  if (time.duration_ns() <= 0) return 0;
  return std::ssize(rank.spans_in(time)) + std::ssize(rank.work_issued_in(time));
}

bool are_neighbours(const Step& earlier, const Step& later) {
  return earlier.source == later.source && earlier.number + 1 == later.number;
}

bool is_empty_beside(const LinkedRank& rank, const Step& marker, const Interval& rest) {
  constexpr std::int64_t fraction = 10;
  return marker.has_detail && marker.duration_ns < rest.duration_ns() / fraction &&
         events_in(rank, interval_of(marker)) * fraction < events_in(rank, rest);
}

// Whether the loop's time and work lie between most of the markers, and not in them.
bool only_tick(const LinkedRank& rank, std::span<const Step> markers) {
  std::size_t gaps = 0;
  std::size_t full_gaps = 0;
  for (std::size_t at = 1; at < markers.size(); ++at) {
    if (!are_neighbours(markers[at - 1], markers[at])) continue;
    ++gaps;
    full_gaps +=
        is_empty_beside(rank, markers[at], {markers[at - 1].end_ns(), markers[at].start_ns});
  }
  return full_gaps * 2 > gaps;
}

// Each step runs from one marker to the next. The capture's start or end stands in for one more
// marker, if about a step's work lies there.
void add_steps_between(const LinkedRank& rank, std::span<const Step> markers,
                       const Interval& window, std::vector<Step>& steps) {
  std::vector<std::int64_t> counts;
  for (std::size_t at = 1; at < markers.size(); ++at)
    counts.push_back(events_in(rank, {markers[at - 1].end_ns(), markers[at].start_ns}));
  const std::int64_t usual = lower_median(std::move(counts));
  const auto is_whole = [&](const Interval& time) {
    return usual > 0 && std::abs(events_in(rank, time) - usual) * 4 <= usual;
  };
  const Interval before{window.start_ns, markers.front().start_ns};
  const Interval after{markers.back().end_ns(), window.end_ns};
  const bool mark_starts = is_whole(after) && !is_whole(before);
  for (std::size_t at = 0; at < markers.size(); ++at) {
    Interval time = interval_of(markers[at]);
    if (mark_starts) {
      time.end_ns = at + 1 < markers.size() ? markers[at + 1].start_ns : window.end_ns;
    } else if (at > 0 || is_whole(before)) {
      time.start_ns = at > 0 ? markers[at - 1].end_ns() : window.start_ns;
    } else {
      continue;
    }
    steps.push_back({.number = markers[at].number,
                     .start_ns = time.start_ns,
                     .duration_ns = std::max<std::int64_t>(time.duration_ns(), 0),
                     .source = markers[at].source,
                     .inferred = true});
  }
}

std::vector<Step> steps_between(const LinkedRank& rank, std::span<const Step> markers) {
  std::vector<Step> steps;
  for (const Interval& window : capture_windows(rank)) {
    const auto first = std::ranges::lower_bound(markers, window.start_ns, {}, &Step::start_ns);
    const auto end = std::ranges::upper_bound(markers, window.end_ns, {}, &Step::start_ns);
    if (first != end) add_steps_between(rank, {first, end}, window, steps);
  }
  std::ranges::stable_sort(steps, {}, &Step::start_ns);
  return steps;
}

}  // namespace

std::vector<Step> find_steps(const LinkedRank& rank) {
  const std::vector<Step>& markers = rank.events.steps;
  if (markers.empty()) return infer_steps(rank);
  if (has_range_steps(rank)) return markers;
  if (only_tick(rank, markers)) return steps_between(rank, markers);
  if (markers.size() == 1 && events_in(rank, interval_of(markers[0])) == 0 &&
      is_empty_beside(rank, markers[0], extent_of(rank.events))) {
    return infer_steps(rank);
  }
  return markers;
}

}  // namespace stepscope::analyzer
