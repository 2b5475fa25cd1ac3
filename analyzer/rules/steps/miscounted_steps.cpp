// Step markers that cut each turn of the loop into pieces, or that span several turns.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/evidence/wording.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/link/steps/updates.h"
#include "analyzer/link/steps/work_sequence.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

// Of the steps, that are out of step with the loop.
constexpr Threshold miscounted_share{"miscounted-steps-share", 0.75};

constexpr std::size_t most_steps_read = 16;
constexpr std::size_t longest_cycle = 4;
constexpr double same_work = 0.9;
constexpr double other_work = 0.6;

// What a stretch of the loop did.
struct Content {
  Content(const LinkedRank& rank, const Interval& time) : updates{find_updates(rank, time)} {
    Coverage updating;
    for (const Update& update : updates) updating.add(update.time);
    const WorkSequence sequence = work_sequence(rank, time);
    for (std::size_t at = 0; at < sequence.items.size(); ++at) {
      if (!updating.contains(sequence.items[at].time.start_ns)) work.push_back(sequence.names[at]);
    }
  }

  bool is_blank() const { return work.empty() && updates.empty(); }
  bool shares_an_optimizer(const Content& other) const {
    return std::ranges::find_first_of(updates, other.updates, &Update::is_by_same_optimizer) !=
           updates.end();
  }
  bool repeats(const Content& other) const {
    return std::ranges::equal(updates, other.updates, {}, &Update::optimizer, &Update::optimizer) &&
           likeness(work, other.work) >= same_work;
  }
  // Not so for micro-batches, which do the same work and leave the update to the last of them.
  bool is_other_part_than(const Content& other) const {
    if (!updates.empty() && !other.updates.empty()) return !shares_an_optimizer(other);
    return work.empty() || likeness(work, other.work) < other_work;
  }

  std::vector<Update> updates;
  std::vector<Symbol> work;  // Outside the updates.
};

// How many steps make one turn of the loop, each with a part of its own. 1 if each is a whole turn.
std::int64_t steps_per_turn(std::span<const Content> steps, double least_share) {
  for (std::size_t cycle = 2; cycle <= longest_cycle; ++cycle) {
    if (steps.size() < 2 * cycle - 1) break;
    std::int64_t agreeing = 0;
    for (std::size_t at = 0; at + cycle < steps.size(); ++at) {
      const Content& step = steps[at];
      const Content& again = steps[at + cycle];
      agreeing +=
          step.repeats(again) && (step.updates.empty() || step.shares_an_optimizer(again)) &&
          std::ranges::all_of(steps.subspan(at + 1, cycle - 1),
                              [&](const Content& part) { return step.is_other_part_than(part); });
    }
    if (share_of(agreeing, steps.size() - cycle) >= least_share) return cycle;
  }
  return 1;
}

// How often a step does the same work and then the same updates.
std::int64_t turns_in(const LinkedRank& rank, const trace::Step& step,
                      std::span<const Update> updates) {
  if (updates.size() < 2) return 1;
  std::vector<Content> pieces;
  std::int64_t from_ns = step.start_ns;
  for (const Update& update : updates) {
    pieces.emplace_back(rank, Interval{from_ns, update.time.end_ns});
    from_ns = update.time.end_ns;
  }
  // With no work between them, the updates may be those of several optimizers in one turn.
  if (std::ranges::any_of(pieces, [](const Content& piece) { return piece.work.empty(); }))
    return 1;
  for (std::size_t cycle = 1; cycle <= std::min(longest_cycle, pieces.size() / 2); ++cycle) {
    // The first piece of a long step may hold what sets the loop up.
    const auto rest = std::span{pieces}.subspan(pieces.size() > 3 * cycle ? 1 : 0);
    if (std::ranges::equal(rest.subspan(cycle), rest.first(rest.size() - cycle),
                           &Content::repeats)) {
      return pieces.size() / cycle;
    }
  }
  return 1;
}

std::int64_t turns_per_step(const LinkedRank& rank, std::span<const trace::Step> steps,
                            std::span<const Content> contents, double least_share) {
  std::vector<std::int64_t> turns;
  turns.reserve(steps.size());
  for (std::size_t at = 0; at < steps.size(); ++at) {
    turns.push_back(turns_in(rank, steps[at], contents[at].updates));
  }
  const auto several = std::ranges::count_if(turns, [](std::int64_t count) { return count > 1; });
  return share_of(several, std::ssize(turns)) >= least_share ? lower_median(turns) : 1;
}

constexpr Wording marking{.pytorch = "Call prof.step()",
                          .engine = "Call stepscope::step()",
                          .neutral = "Mark a step",
                          .nsight = "Open an NVTX range named \"step\"",
                          .recorded_pytorch = "Call stepscope.step()"};

struct Miscount {
  std::int64_t steps = 1;  // So many marked steps
  std::int64_t turns = 1;  // hold so many turns of the loop.
};

Finding describe(const LinkedRank& rank, Miscount count, std::span<const Content> contents) {
  const std::int64_t marked_ns = rank.steady.total_ns() / std::ssize(rank.periods);
  const std::int64_t real_ns = marked_ns * count.steps / count.turns;
  const auto updating =
      std::ranges::find_if(contents, [](const Content& step) { return !step.updates.empty(); });
  const bool are_too_many = count.steps > 1;
  const std::string evidence =
      are_too_many
          ? fmt::format("The work repeats every {} steps, and each does another part", count.steps)
          : fmt::format("Each step repeats the same work and update {} times", count.turns);
  return {
      .title = are_too_many ? fmt::format("Each iteration is counted as {} steps", count.steps)
                            : fmt::format("Each step holds {} iterations", count.turns),
      .summary =
          fmt::format("{}, so an iteration takes {}, not {}, and all figures per step are off",
                      evidence, format_duration(real_ns), format_duration(marked_ns)),
      .location = updating == contents.end() ? "" : rank.user_location(updating->updates[0].span),
      .fix = fmt::format("{} once in each iteration, after its last optimizer.",
                         marking.for_trace(rank)),
      .evidence = {{"steps_per_iteration", share_of(count.steps, count.turns)},
                   {"mean_step_ns", marked_ns},
                   {"iteration_ns", real_ns}},
  };
}

// Across a gap, the place in the cycle is lost.
std::vector<trace::Step> longest_run_of(std::span<const trace::Step> steps) {
  std::span<const trace::Step> longest;
  for (std::size_t first = 0, at = 1; at <= steps.size(); ++at) {
    if (at < steps.size() && steps[at].number == steps[at - 1].number + 1) continue;
    if (at - first > longest.size()) longest = steps.subspan(first, at - first);
    first = at;
  }
  return {longest.begin(), longest.end()};
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  std::vector<trace::Step> steps = longest_run_of(steady_steps_of(rank));
  if (steps.empty() || steps.front().inferred) {
    return NotChecked{
        fmt::format("the trace marks no steps. {} in each iteration", marking.for_trace(rank))};
  }
  steps.resize(std::min(steps.size(), most_steps_read));
  std::vector<Content> contents;
  contents.reserve(steps.size());
  for (const trace::Step& step : steps) contents.emplace_back(rank, interval_of(step));
  if (std::ranges::all_of(contents, &Content::is_blank)) {
    return NotChecked{"the steps are empty; record operators or kernels"};
  }

  const double least_share = subject.thresholds[miscounted_share];
  Miscount count{.steps = steps_per_turn(contents, least_share)};
  if (count.steps == 1) count.turns = turns_per_step(rank, steps, contents, least_share);
  if (count.steps == count.turns) return Clean{};
  return Diagnosis{describe(rank, count, contents)};
}

}  // namespace

Rule miscounted_steps_rule() {
  return {.name = "miscounted-steps",
          .needs = {Need::detail},
          .thresholds = {miscounted_share},
          .check = check};
}

}  // namespace stepscope::analyzer
