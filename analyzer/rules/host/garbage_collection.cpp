// Python's collector stops the loop, because the script calls it or because the heap is large.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzer/evidence/pause_tally.h"
#include "analyzer/evidence/places.h"
#include "analyzer/link/host/loop_samples.h"
#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/pytorch/pauses.h"

namespace stepscope::analyzer {
namespace {

// Of step time.
constexpr Threshold least_share{"garbage-collection-share", 0.05};

constexpr std::string_view freeze =
    "Call gc.collect() and then gc.freeze() just before the loop, so that later collections pass "
    "over all that exists by then.";
constexpr std::string_view in_step =
    " With several ranks, call gc.disable() and have all of them collect in the same step, now and "
    "then.";
constexpr std::string_view assumption = "Assumes that collections then take no time.";

// The code that makes the objects sets the collections off.
Culprit allocating_line(const LinkedRank& rank) {
  const Coverage judged = judged_time(rank);
  StackTally tally{rank};
  for (const Sample& sample : rank.stacks.samples) {
    if (sample.is_collecting && rank.loop_threads[static_cast<std::size_t>(sample.thread)])
      tally.add(sample.stack, weight_read_in(sample, judged));
  }
  const Culprit worst = tally.worst();
  return 2 * worst.weight > tally.total() ? worst : Culprit{};
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  PauseTally tally{rank, collecting};
  const double threshold = subject.thresholds[least_share];
  if (tally.count < 2 || tally.recurring_share() < threshold) return Clean{};

  const double share = share_of(tally.paused_ns, tally.loop_ns);
  const bool is_explicit = pytorch::is_explicit_collection(tally.costliest_name());
  Finding finding{
      .title = is_explicit ? "The loop calls gc.collect()" : "Garbage collections stop the loop",
      .summary = fmt::format("{} of step time, {} in each of {}", format_share(share),
                             format_duration(tally.paused_ns / tally.count),
                             format_count(tally.count, tally.steps > 0 ? "step" : "collection")),
      .assumption = std::string{assumption},
      .evidence = {{"share_of_step_time", share},
                   {"count", tally.count},
                   {"cause", is_explicit ? "explicit" : "automatic"}},
      .observed_ns = tally.paused_ns};
  std::optional<Edit> fix = tally.shorten(0, finding);
  if (is_explicit) {
    const auto ns_by_location = tally.ns_by_location();
    finding.location = costliest_of(ns_by_location);
    finding.fix =
        "Remove the call: a tensor is freed with its last reference. If cycles do hold memory, "
        "call "
        "gc.freeze() once before the loop, so that a collection visits only newer objects.";
    return Diagnosis{std::move(finding), std::move(fix)}.at(
        weigh_places(ns_by_location, share, threshold));
  }
  if (const Culprit line = allocating_line(rank); line.weight > 0) {
    finding.location = line.location;
    finding.summary += "; most are set off by " + line.describe();
  }
  finding.fix = fmt::format(
      "{} If the loop itself makes many objects, also call gc.set_threshold(100_000).{}", freeze,
      may_communicate(rank) ? in_step : "");
  return Diagnosis{std::move(finding), std::move(fix)};
}

// Ranks that each collect seldom may still hold up every step between them.
JobVerdict check_job(const JobSubject& subject) {
  const std::vector<RankReport>& ranks = subject.figures.ranks;
  if (ranks.size() < 2 || subject.figures.job.world_size == 1) return {};
  const double threshold = subject.thresholds[least_share];
  std::map<std::int64_t, std::int64_t> lost_by_step;
  JobVerdict found;
  std::int64_t most_ns = 0;
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    const RankReport& rank = ranks[at];
    if (!rank.step_times) continue;
    std::int64_t own_ns = 0;
    std::int64_t longest_ns = 0;
    for (std::size_t row = rank.warmup_steps; row < rank.steps.size(); ++row) {
      const trace::Step& step = rank.steps[row];
      if (step.garbage_collection_ns <= 0 || step.compile_ns > 0) continue;
      const std::int64_t ns = lost_by_summary_ns(collecting, step, rank.step_facts[row]);
      lost_by_step[step.number] = std::max(lost_by_step[step.number], ns);
      own_ns += ns;
      longest_ns = std::max(longest_ns, ns);
    }
    // That rank has a finding of its own.
    if (share_of(own_ns - longest_ns, rank.step_times->total_ns - longest_ns) >= threshold)
      return {};
    if (own_ns > most_ns) found.worst = at;
    most_ns = std::max(most_ns, own_ns);
  }
  const RankReport& worst = ranks[found.worst];
  std::int64_t all_ns = 0;
  for (const auto& [number, ns] : lost_by_step) all_ns += ns;
  if (most_ns == 0 || all_ns < 2 * most_ns) return {};
  const double share = share_of(all_ns, worst.step_times->total_ns);
  if (share < threshold) return {};

  const std::int64_t ns_per_step = all_ns / std::ssize(worst.step_costs_ns);
  found.verdict = Diagnosis{
      {.title = "The ranks take turns at collecting garbage",
       .summary = fmt::format("{} of step time, since all ranks wait whenever one collects",
                              format_share(share)),
       .fix = fmt::format("{}{}", freeze, in_step),
       .assumption = std::string{assumption},
       .evidence = {{"share_of_step_time", share},
                    {"count", std::ssize(lost_by_step)},
                    {"cause", "automatic"}},
       .observed_ns = all_ns,
       .saving_ns_per_step = ns_per_step,
       .saving_alone_ns_per_step = ns_per_step,
       .saving_ns = all_ns}};
  return found;
}

}  // namespace

Rule garbage_collection_rule() {
  return {.name = "garbage-collection",
          .needs = {Need::collections},
          .thresholds = {least_share},
          .check = check,
          .check_job = check_job};
}

}  // namespace stepscope::analyzer
