#include "analyzer/metrics/steps/step_comparison.h"

#include <fmt/format.h>

#include <algorithm>

#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/metrics/steps/step_norms.h"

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

// Of no weight unless two or more samples, and most of the gap's, agree.
Culprit line_that_fills(const LinkedRank& rank, const Interval& gap) {
  if (!rank.stacks.is_sampled) return {};
  StackTally tally{rank};
  for (const Sample& sample : rank.stacks.samples_in(gap)) {
    if (rank.loop_threads[static_cast<std::size_t>(sample.thread)])
      tally.add(sample.stack, sample.count);
  }
  Culprit line = tally.worst();
  return line.weight >= 2 && 2 * line.weight > tally.total() ? line : Culprit{};
}

void name_gap(const LinkedRank& rank, const Entry& gap, Difference& difference) {
  const SpanIndex frame = frame_that_fills(rank, gap.longest);
  if (frame != no_span) {
    difference.name = fmt::format("in {}", rank.name(rank.events.spans[frame]));
    difference.location = rank.user_location(frame);
  } else if (const Culprit line = line_that_fills(rank, gap.longest); line.weight > 0) {
    difference.name = "in " + line.describe();
    difference.location = line.location;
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

void compare_summaries(const LinkedRank& rank, const StepProfile& step, const StepProfile& usual,
                       StepComparison& comparison) {
  const auto told = [&](Part part, std::int64_t trace::Step::* figure) {
    return Compared<std::int64_t>{
        comparison.parts.here[part] = std::max<std::int64_t>(step.step.*figure, 0),
        comparison.parts.usual[part] = std::max<std::int64_t>(usual.step.*figure, 0)};
  };
  const auto loader_ns = told(Part::loader, &trace::Step::loader_wait_ns);
  const auto compile_ns = told(Part::compile, &trace::Step::compile_ns);
  std::vector<Difference>& differences = comparison.differences;
  differences = find_differences(rank, step, usual);
  if (step.has_ranges && usual.has_ranges) return;

  std::erase_if(differences, [](const Difference& each) { return each.in != In::compile; });
  if (loader_ns.excess() != 0)
    differences.push_back({.name = "the wait for the loader", .ns = loader_ns, .count = {1, 1}});
  differences.push_back({.in = In::gap,
                         .name = "apart from the loader and compiles",
                         .ns = {step.step.duration_ns - loader_ns.here - compile_ns.here,
                                usual.step.duration_ns - loader_ns.usual - compile_ns.usual}});
  std::ranges::stable_sort(differences, std::ranges::greater{},
                           [](const Difference& each) { return std::abs(each.ns.excess()); });
}

// A step that only waits for what earlier steps have queued is long on the host's clock alone.
std::vector<trace::Step> steps_worth_explaining(const LinkedRank& rank,
                                                std::span<const trace::Step> steps,
                                                const StepNorms& norms) {
  const auto usual_cost_ns = static_cast<double>(lower_median(costs_of(rank, steps)));
  std::vector<trace::Step> slow;
  std::ranges::copy_if(steps, std::back_inserter(slow), [&](const trace::Step& step) {
    const auto usual_ns = static_cast<double>(norms.of(step).spread.median);
    if (static_cast<double>(step.duration_ns) <= worth_explaining * usual_ns) return false;
    const StepFacts& facts = rank.facts_of(step);
    return !facts.has_rollout &&
           static_cast<double>(facts.cost_ns()) > worth_explaining * usual_cost_ns;
  });
  std::vector<trace::Step> slowest(std::min(slow.size(), slowest_steps));
  std::ranges::partial_sort_copy(slow, slowest, std::ranges::greater{}, &trace::Step::duration_ns,
                                 &trace::Step::duration_ns);
  return slowest;
}

}  // namespace

StepComparison compare(const LinkedRank& rank, const StepProfile& step, const StepProfile& usual) {
  StepComparison comparison{.number = {step.step.number, usual.step.number},
                            .duration_ns = {step.step.duration_ns, usual.step.duration_ns},
                            .has_detail = step.step.has_detail && usual.step.has_detail};
  if (!comparison.has_detail) {
    compare_summaries(rank, step, usual, comparison);
    return comparison;
  }
  for (const Part part : all_parts) {
    comparison.parts.here[part] = rank.activity[part].overlap_ns(rank.facts_of(step.step).paced);
    comparison.parts.usual[part] = rank.activity[part].overlap_ns(rank.facts_of(usual.step).paced);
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
  std::span<const trace::Step> steps = steps_after_warmup(rank);
  if (steps.empty()) steps = rank.steps;
  std::vector<std::int64_t> durations_ns(steps.size());
  std::ranges::transform(steps, durations_ns.begin(), &trace::Step::duration_ns);
  const StepNorms norms{rank, steps, durations_ns};

  std::vector<trace::Step> chosen;
  if (numbers.empty()) chosen = steps_worth_explaining(rank, steps, norms);
  std::ranges::copy_if(rank.steps, std::back_inserter(chosen), [&](const trace::Step& step) {
    return std::ranges::find(numbers, step.number) != numbers.end();
  });

  std::vector<StepComparison> comparisons;
  comparisons.reserve(chosen.size());
  for (const trace::Step& step : chosen) {
    StepComparison& added =
        comparisons.emplace_back(compare(rank, {rank, step}, norms.of(step).usual));
    added.was_asked_for = !numbers.empty();
    added.is_warmup = step.start_ns < steps.front().start_ns;
  }
  return comparisons;
}

}  // namespace stepscope::analyzer
