// A leading step is warm-up if it does something that the later steps do not. What they do too is
// part of the run, however bad, and stays in view of the rules.
#include <algorithm>

#include "analyzer/link/steps/paused_steps.h"
#include "analyzer/link/steps/step_passes.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

using trace::CompileAction;
using trace::Step;

constexpr double slow_ratio = 1.5;
// Slowness with no other sign that lasts longer than this is no longer the run getting started.
constexpr std::size_t most_slow_steps = 10;
// A compiler may need this many tries to learn which sizes vary.
constexpr std::int64_t settling_recompiles = 2;
// How many later steps show what is usual in a step's events.
constexpr std::size_t most_samples = 16;
constexpr std::ptrdiff_t fewest_opening_steps = 8;

struct Census {
  std::int64_t operators = 0;
  std::int64_t driver_allocations = 0;
};

Census take_census(const LinkedRank& rank, const Step& step) {
  Census census;
  for (const SpanIndex index : rank.spans_in(interval_of(step))) {
    const trace::Span& span = rank.events.spans[index];
    const trace::Site& site = rank.site(span);
    if (set_aside_ns(step) > 0 && (rank.pauses.evaluations.time.contains(span.start_ns) ||
                                   rank.pauses.checkpoints.time.contains(span.start_ns)))
      continue;
    census.operators += site.kind == trace::Kind::op && rank.is_in_loop(span);
    census.driver_allocations += site.role == trace::Role::device_allocation;
  }
  return census;
}

bool holds(const LinkedRank& rank, const Interval& time, CompileAction action) {
  const auto& compiles = rank.events.compiles;
  const auto first_from = [&](std::int64_t time_ns) {
    return std::ranges::lower_bound(compiles, time_ns, {}, &trace::Compile::start_ns);
  };
  return std::any_of(first_from(time.start_ns), first_from(time.end_ns),
                     [&](const trace::Compile& compile) { return compile.action == action; });
}

// An early step is no warm-up for holding an evaluation or a checkpoint.
std::int64_t training_ns(const Step& step) { return step.duration_ns - set_aside_ns(step); }

std::vector<std::int64_t> durations_of(std::span<const Step> steps) {
  std::vector<std::int64_t> durations(steps.size());
  std::ranges::transform(steps, durations.begin(), training_ns);
  return durations;
}

// Some from the run's second half. Under a budget it may have none, and then the second half of
// those that open the run will do.
std::vector<Step> later_detailed_steps(std::span<const Step> run) {
  std::vector<Step> found;
  for (const Step& step : run.subspan(run.size() / 2)) {
    if (step.has_detail) found.push_back(step);
    if (found.size() == most_samples) break;
  }
  if (!found.empty()) return found;
  const auto opening = std::ranges::find(run.subspan(1), false, &Step::has_detail) - run.begin();
  if (opening < fewest_opening_steps) return {};
  const auto samples = run.first(static_cast<std::size_t>(opening))
                           .last(std::min(static_cast<std::size_t>(opening) / 2, most_samples));
  return {samples.begin(), samples.end()};
}

class SteadyState {
 public:
  SteadyState(const LinkedRank& rank, std::span<const Step> later, std::span<const Step> detailed)
      : rank_{rank},
        later_{later},
        times_{durations_of(later)},
        compiles_{
            holds(rank, {later.front().start_ns, later.back().end_ns()}, CompileAction::compile)} {
    for (const Step& step : detailed) samples_.push_back(take_census(rank, step));
    if (!std::ranges::all_of(later, &Step::has_stored_detail))
      detailed_ns_ = lower_median(durations_of(detailed));
  }

  bool is_first_compile(const Step& step) const {
    return holds(rank_, interval_of(step), CompileAction::compile) && !compiles_;
  }

  // Not if later steps are now and then as slow, or if detail is all that slows it.
  bool is_slow(const Step& step) const {
    const auto is_as_slow = [&](const Step& other) {
      return training_ns(other) - times_.median > (training_ns(step) - times_.median) / 4 * 3;
    };
    if (step.has_detail &&
        static_cast<double>(training_ns(step)) <= slow_ratio * static_cast<double>(detailed_ns_))
      return false;
    return times_.is_far_above(training_ns(step), slow_ratio) &&
           std::ranges::count_if(later_, is_as_slow) <= std::ssize(later_) / 20;
  }

  // Optimizer state, caches and pools are made on first use.
  bool initialises(const Step& step) const {
    if (samples_.empty() || !step.has_detail) return false;
    const Census census = take_census(rank_, step);
    const auto most = [&](auto field) { return std::ranges::max(samples_, {}, field).*field; };
    return census.operators * 10 > most(&Census::operators) * 11 ||
           census.driver_allocations > 2 * most(&Census::driver_allocations);
  }

  // The host runs ahead of the GPU until the queue is full, so its first steps look short.
  bool fills_queue(const Step& step) const {
    const std::int64_t short_by_ns = times_.median - step.duration_ns;
    return short_by_ns > times_.median / 8 &&
           backlog_ns(rank_, step.end_ns()) - backlog_ns(rank_, step.start_ns) > short_by_ns / 2;
  }

 private:
  const LinkedRank& rank_;
  std::span<const Step> later_;
  Spread times_;
  bool compiles_;
  std::vector<Census> samples_;
  std::int64_t detailed_ns_ = 0;  // A usual step with detail, where only some have it.
};

}  // namespace

std::size_t count_warmup(const LinkedRank& rank, std::span<const Step> run) {
  const std::size_t most = run.size() / 2;
  if (most == 0) return 0;
  const SteadyState steady{rank, run.subspan(most), later_detailed_steps(run)};
  const bool keeps_recompiling = std::ranges::count(rank.events.compiles, CompileAction::recompile,
                                                    &trace::Compile::action) > settling_recompiles;
  for (std::size_t at = 0; at < most; ++at) {
    const Step& step = run[at];
    if (at == 0 && steady.is_first_compile(step)) continue;
    if (keeps_recompiling && holds(rank, interval_of(step), CompileAction::recompile)) return at;
    if (steady.fills_queue(step)) continue;
    const bool differs =
        steady.is_first_compile(step) || steady.is_slow(step) || steady.initialises(step);
    if (!differs || at >= most_slow_steps) return at;
  }
  return most;
}

}  // namespace stepscope::analyzer
