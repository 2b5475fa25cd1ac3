#include "analyzer/rules/steps/slow_step_advice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using In = Difference::In;

constexpr std::size_t most_numbers_named = 5;

std::string advise(const StepComparison& step, const Difference& cause, bool has_line,
                   trace::Framework framework) {
  const auto is_mostly = [&](Part part) {
    return (step.parts.here[part] - step.parts.usual[part]) * 2 > cause.ns.excess();
  };
  if (cause.in == In::compile || is_mostly(Part::compile)) {
    return "Keep the compiled function's inputs alike, or compile every variant before training.";
  }
  if (is_mostly(Part::loader)) {
    return fmt::format("Find the samples that are slow to load, or read further ahead{}.",
                       framework == trace::Framework::pytorch
                           ? " with prefetch_factor and persistent_workers"
                           : "");
  }
  if (is_mostly(Part::communication)) return "The step waited for other ranks: look at theirs.";
  if (is_mostly(Part::allocator)) return "Run the largest batch first, so that memory is at hand.";
  if (!cause.shapes.here.empty()) return "Cap the size of a batch, or group samples by size.";
  if (has_line) return "Do that less often, or on another thread so that training goes on.";
  if (cause.in == In::gap && !step.has_detail) {
    return "The step has no detail. Name checkpoints, logging and evaluation with ranges, which "
           "a slow step keeps, or capture the steps in which it comes again.";
  }
  if (cause.in == In::gap) {
    return "Look there for checkpoints, logging or garbage collection, and do them less often or "
           "on another thread.";
  }
  if (cause.count.excess() > 0) return "Do that work less often, or on another thread.";
  return "The same work took longer: look for what else used the machine then.";
}

std::string list_of(const SlowSteps& slow) {
  const auto named = slow.numbers | std::views::take(most_numbers_named);
  return fmt::format("{}{}", fmt::join(named, ", "), slow.count > std::ssize(named) ? ", ..." : "");
}

// Steps are judged by when their GPU work is done, while what differed is on the host's clock.
std::string time_of_slowest(const SlowSteps& slow) {
  const std::int64_t on_host_ns = slow.slowest.duration_ns.here;
  if (on_host_ns - slow.slowest_ns <= slow.slowest_ns / 10) return format_duration(slow.slowest_ns);
  return fmt::format("{} ({} without the GPU work left from earlier steps)",
                     format_duration(on_host_ns), format_duration(slow.slowest_ns));
}

}  // namespace

// The largest increase, unless a compile or a kernel explains most of it: the host's time is then
// spent in the one or waiting for the other.
Difference main_cause(const StepComparison& step) {
  if (step.differences.empty()) return {.in = In::gap, .name = "somewhere in the step"};
  const Difference& largest = *std::ranges::max_element(
      step.differences, {}, [](const Difference& each) { return each.ns.excess(); });
  const auto deeper = std::ranges::find_if(step.differences, [&](const Difference& each) {
    return (each.in == In::compile || each.in == In::gpu) &&
           each.ns.excess() > largest.ns.excess() / 2;
  });
  return deeper == step.differences.end() ? largest : *deeper;
}

std::string what_differed(const Difference& cause, const StepComparison& step) {
  const std::string more = format_duration(cause.ns.excess());
  if (cause.in == In::compile) return fmt::format("{} more compiling {}", more, cause.name);
  if (cause.in == In::gap)
    return fmt::format("{} more {}{}", more, step.has_detail ? "outside any operator, " : "",
                       cause.name);
  std::string how;
  if (cause.count.usual == 0) {
    how = ", which the median step does not run";
  } else if (cause.count.excess() > 0) {
    how = fmt::format(", with {} instead of {}", format_count(cause.count.here, "call"),
                      format_count(cause.count.usual));
  } else if (!cause.shapes.here.empty()) {
    how = fmt::format(", on {} instead of {}", cause.shapes.here, cause.shapes.usual);
  }
  return fmt::format("{} more in {}{}", more, cause.name, how);
}

bool is_outside_operators(const StepComparison& step) {
  const Difference cause = main_cause(step);
  const std::int64_t more_compute_ns =
      step.parts.here[Part::compute] - step.parts.usual[Part::compute];
  return cause.in == In::gap || (cause.in == In::host && 2 * more_compute_ns < cause.ns.excess());
}

std::string location_of_cause(const StepComparison& step) { return main_cause(step).location; }

Finding describe(const SlowSteps& slow, trace::Framework framework) {
  Difference cause = main_cause(slow.slowest);
  const Culprit& line = slow.slowest_line;
  if (line.weight > 0) {
    cause.in = In::gap;
    cause.name = "in " + line.describe();
    cause.location = line.location;
  }
  const std::int64_t number = slow.slowest.number.here;
  const std::int64_t count = slow.count;
  const double share = share_of(slow.excess_ns, slow.all_steps_ns);
  std::string fix = advise(slow.slowest, cause, line.weight > 0, framework);
  if (slow.slowest_evaluates)
    fix = "That step also evaluates. Do so less often, or on fewer or larger batches.";
  if (2 * slow.slowest_collection_ns > slow.slowest_ns - slow.median_ns)
    fix = "A loader's worker collected garbage then. Call gc.freeze() before the workers start.";
  const std::string others = count == 1 ? "That is" : fmt::format("Steps {} lose", list_of(slow));
  return {
      .title = count == 1 ? fmt::format("Step {} is far slower than the rest", number)
                          : fmt::format("{} of {} steps are far slower than the rest",
                                        format_count(count), format_count(slow.steps)),
      .summary = fmt::format("Step {} took {} against a median of {}: {}. {} {} of all step time",
                             number, time_of_slowest(slow), format_duration(slow.median_ns),
                             what_differed(cause, slow.slowest), others, format_share(share)),
      .location = cause.location,
      .fix = fix,
      .assumption = "Assumes that what took longer in these steps takes as long as in the median.",
      .evidence = {{"slow_steps", count},
                   {"steps", list_of(slow)},
                   {"slowest_step", number},
                   {"slowest_ns", slow.slowest_ns},
                   {"median_ns", slow.median_ns},
                   {"share_of_step_time", share},
                   {"largest_difference", cause.name},
                   {"largest_difference_ns", cause.ns.excess()}},
      .observed_ns = slow.excess_ns,
  };
}

}  // namespace stepscope::analyzer
