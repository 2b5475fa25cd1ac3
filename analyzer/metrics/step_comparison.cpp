#include "analyzer/metrics/step_comparison.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/link/steps.h"
#include "analyzer/metrics/step_profile.h"

namespace stepscope::analyzer {
namespace {

using In = Difference::In;
using Entry = StepProfile::Entry;

constexpr std::size_t most_differences = 10;
// What differs by less than this part of the largest difference is left out, if it ran as often.
constexpr std::int64_t trivial_fraction = 50;
constexpr std::size_t slowest_steps = 3;
constexpr double worth_explaining = 1.2;  // Times the median step.

// The longest Python call in a gap is what the gap was.
SpanIndex frame_that_fills(const LinkedRank& rank, const Interval& gap) {
  for (const SpanIndex index : rank.spans_in(gap)) {
    const trace::Span& span = rank.events.spans[index];
    if (rank.is_in_loop(span) && span.end_ns() <= gap.end_ns &&
        span.duration_ns > gap.duration_ns() / 2) {
      return index;
    }
  }
  return no_span;
}

void name_gap(const LinkedRank& rank, const Entry& gap, Difference& difference) {
  const SpanIndex frame = frame_that_fills(rank, gap.longest);
  if (frame != no_span) {
    difference.name = fmt::format("in {}", rank.name(rank.events.spans[frame]));
    difference.location = rank.user_location(frame);
  } else {
    difference.name = gap.span == no_span ? "at the step's start" : "after " + difference.name;
  }
}

void name_compile(const LinkedRank& rank, const trace::Compile& compile, Difference& difference) {
  const std::string_view reason = rank.catalog[compile.reason];
  if (!reason.empty()) difference.name += fmt::format(" ({})", reason);
  difference.location = rank.catalog[compile.location];
}

trace::TextId shapes_of(const LinkedRank& rank, const Entry& entry) {
  if (entry.span == no_span) return {};
  return rank.catalog[rank.events.spans[entry.span].arguments].shapes;
}

Difference describe(const LinkedRank& rank, const StepProfile::Key& key, const Entry& here,
                    const Entry& usual) {
  const Entry& larger = here.ns >= usual.ns && here.count > 0 ? here : usual;
  Difference difference{.in = key.first,
                        .name = std::string{rank.catalog[key.second]},
                        .location = rank.location(larger.span),
                        .ns = {here.ns, usual.ns},
                        .count = {here.count, usual.count}};
  if (key.first == In::gap) {
    name_gap(rank, larger, difference);
  } else if (larger.compile != nullptr) {
    name_compile(rank, *larger.compile, difference);
  } else if (here.count > 0 && usual.count > 0 && !usual.shapes.contains(shapes_of(rank, here))) {
    difference.shapes = {std::string{rank.catalog[shapes_of(rank, here)]},
                         std::string{rank.catalog[shapes_of(rank, usual)]}};
  }
  return difference;
}

std::vector<Difference> find_differences(const LinkedRank& rank, const StepProfile& step,
                                         const StepProfile& usual) {
  std::vector<std::pair<std::int64_t, StepProfile::Key>> sizes;
  sizes.reserve(step.entries.size());
  for (const auto& [key, entry] : step.entries) {
    sizes.emplace_back(std::abs(entry.ns - usual[key].ns), key);
  }
  for (const auto& [key, entry] : usual.entries) {
    if (!step.entries.contains(key)) sizes.emplace_back(entry.ns, key);
  }
  std::ranges::sort(sizes, std::ranges::greater{});

  std::vector<Difference> differences;
  for (const auto& [ns, key] : sizes) {
    const bool ran_as_often = key.first == In::gap || step[key].count == usual[key].count;
    if (ran_as_often && ns <= sizes.front().first / trivial_fraction) continue;
    differences.push_back(describe(rank, key, step[key], usual[key]));
    if (differences.size() == most_differences) break;
  }
  return differences;
}

std::vector<trace::Step> steps_worth_explaining(std::span<const trace::Step> fastest_first,
                                                const trace::Step& median) {
  std::vector<trace::Step> slowest;
  for (const trace::Step& step : fastest_first | std::views::reverse) {
    const bool is_slow = static_cast<double>(step.duration_ns) >
                         worth_explaining * static_cast<double>(median.duration_ns);
    if (!is_slow || slowest.size() == slowest_steps) break;
    slowest.push_back(step);
  }
  return slowest;
}

}  // namespace

StepComparison compare(const LinkedRank& rank, const StepProfile& step, const StepProfile& usual) {
  StepComparison comparison{.number = {step.step.number, usual.step.number},
                            .duration_ns = {step.step.duration_ns, usual.step.duration_ns},
                            .has_detail = step.step.has_detail && usual.step.has_detail};
  if (!comparison.has_detail) return comparison;
  for (const Part part : all_parts) {
    comparison.parts.here[part] = rank.activity[part].overlap_ns(interval_of(step.step));
    comparison.parts.usual[part] = rank.activity[part].overlap_ns(interval_of(usual.step));
  }
  comparison.differences = find_differences(rank, step, usual);
  if (!rank.events.memory.empty()) {
    comparison.allocations = {step.allocations, usual.allocations};
    comparison.allocated_bytes = {step.allocated_bytes, usual.allocated_bytes};
  }
  return comparison;
}

std::vector<StepComparison> explain_steps(const LinkedRank& rank,
                                          std::span<const std::int64_t> numbers) {
  if (rank.steps.empty()) return {};
  std::vector<trace::Step> steady = steady_steps_of(rank);
  if (steady.empty()) steady = rank.steps;
  std::ranges::stable_sort(steady, {}, &trace::Step::duration_ns);
  const trace::Step& median = steady[(steady.size() - 1) / 2];

  std::vector<trace::Step> chosen;
  if (numbers.empty()) chosen = steps_worth_explaining(steady, median);
  std::ranges::copy_if(rank.steps, std::back_inserter(chosen), [&](const trace::Step& step) {
    return std::ranges::find(numbers, step.number) != numbers.end();
  });
  if (chosen.empty()) return {};

  const StepProfile usual{rank, median};
  std::vector<StepComparison> comparisons;
  for (const trace::Step& step : chosen) {
    StepComparison& added = comparisons.emplace_back(compare(rank, {rank, step}, usual));
    added.was_asked_for = !numbers.empty();
    added.is_warmup = step.start_ns < rank.steps[rank.warmup_steps].start_ns;
  }
  return comparisons;
}

}  // namespace stepscope::analyzer
