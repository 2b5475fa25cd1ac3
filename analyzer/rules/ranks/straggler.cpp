// A rank that comes late to the collectives by its own doing, step after step.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analyzer/ranks/rank_names.h"
#include "analyzer/ranks/rounds.h"
#include "analyzer/rules/ranks/late_cause.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Of step time, by which the rank is later than the others.
constexpr Threshold least_lateness{"straggler-share", 0.1};
// Of the steps, in which it is late by half of that or more.
constexpr Threshold least_late_steps{"straggler-step-share", 0.8};

constexpr std::int64_t fewest_steps = 3;
// A replay saves nothing in the steps that the other ranks' traces lack.
constexpr double least_shared_steps = 0.9;

struct Lateness {
  std::int64_t steps = 0;  // Those in which it met another rank.
  std::int64_t late_steps = 0;
  std::int64_t total_ns = 0;
  std::int64_t to_exchanges_ns = 0;
  std::int64_t step_ns = 0;  // Of those steps together.
  std::uint32_t group = 0;

  std::int64_t per_step_ns() const { return total_ns / std::max<std::int64_t>(steps, 1); }
};

// Each group of a rank sees the same delay, or a part of it, so the one that sees most counts.
std::vector<Lateness> measure_lateness(const Job& job, double late_share) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, Lateness> by_rank_and_group;
  for (const Round& round : find_rounds(job)) {
    for (const auto& [rank, period, late_ns, to_exchanges_ns] : round.entries) {
      Lateness& late = by_rank_and_group[{rank, round.group}];
      const std::int64_t step_ns = job.calls[rank].period_ns[period];
      late.group = round.group;
      ++late.steps;
      late.late_steps += late_ns > 0 && share_of(late_ns, step_ns) >= late_share / 2;
      late.step_ns += step_ns;
      late.to_exchanges_ns += to_exchanges_ns;
      late.total_ns += std::clamp(late_ns, -step_ns, step_ns);
    }
  }
  std::vector<Lateness> ranks(job.calls.size());
  for (const auto& [key, late] : by_rank_and_group) {
    Lateness& worst = ranks[key.first];
    if (worst.steps == 0 || late.total_ns > worst.total_ns) worst = late;
  }
  return ranks;
}

// Of the ranks in its group that are on time, the one in the middle.
std::size_t usual_rank(const Job& job, std::span<const Lateness> lateness,
                       const JobVerdict& found) {
  std::vector<std::uint32_t> ranks = job.groups[lateness[found.worst].group].ranks;
  std::erase(ranks, found.worst);
  const auto is_late = [&](std::uint32_t rank) { return found.late_ranks.contains(rank); };
  if (!std::ranges::all_of(ranks, is_late)) std::erase_if(ranks, is_late);
  std::ranges::stable_sort(ranks, {},
                           [&](std::uint32_t rank) { return lateness[rank].per_step_ns(); });
  return ranks[ranks.size() / 2];
}

// The ranks that lose time to it only because another rank that they meet has waited for it.
std::string describe_those_held_up(const Job& job, const JobVerdict& found, std::int64_t least_ns) {
  std::vector<std::int64_t> passed_on_ns(job.calls.size());
  for_each_steady_call(job, [&](Member member) {
    if (job.context_of(member).origin != found.worst) return;
    const bool is_direct = job.meeting_of(member)->back().rank == found.worst;
    passed_on_ns[member.rank] += (is_direct ? -1 : 1) * job.waiting_ns(member);
  });
  std::vector<std::size_t> places;
  for (std::size_t rank = 0; rank < passed_on_ns.size(); ++rank) {
    if (passed_on_ns[rank] > least_ns) places.push_back(rank);
  }
  if (places.empty()) return {};
  return fmt::format(" Through other groups, the wait also reaches {}.",
                     name_ranks(job.numbers_of(places)));
}

void describe(const JobSubject& subject, std::span<const Lateness> lateness, JobVerdict& found) {
  const Job& job = subject.job;
  const Lateness& late = lateness[found.worst];
  const std::size_t usual = usual_rank(job, lateness, found);
  LateCause cause = find_late_cause(job, subject.figures, found.worst, usual, late.per_step_ns());
  const std::string& host = job.calls[found.worst].host;
  Finding finding{
      .title = "One rank keeps the others waiting",
      .summary = fmt::format(
          "Rank {}{} is late in {} of {}, by {} a step.{}{}", job.numbers[found.worst],
          subject.figures.job.hosts > 1 && !host.empty() ? " on " + host : "", late.late_steps,
          format_count(late.steps, "step"), format_duration(late.per_step_ns()),
          describe_those_held_up(job, found, late.total_ns / 4), cause.summary),
      .location = std::move(cause.location),
      .fix = std::move(cause.fix),
      .assumption = "Assumes that it keeps the pace of the other ranks.",
      .evidence = {{"steps", late.steps},
                   {"late_steps", late.late_steps},
                   {"late_ns_per_step", late.per_step_ns()},
                   {"compared_with_rank", job.numbers[usual]}},
      .observed_ns = late.total_ns};
  std::ranges::move(cause.evidence, std::back_inserter(finding.evidence));
  if (found.late_ranks.size() > 1) {
    const trace::RankSet all = job.numbers_of(found.late_ranks);
    const auto is_there = [&](std::size_t rank) { return job.calls[rank].host == host; };
    finding.title = "Some ranks keep the others waiting";
    if (subject.figures.job.hosts > 1 && std::ranges::all_of(found.late_ranks, is_there))
      finding.summary += fmt::format(" All {} late ranks are on that machine.", all.size());
    finding.assumption =
        fmt::format("Assumes that {} all keep the pace of the others.", name_ranks(all));
    finding.evidence.emplace_back("late_ranks", fmt::format("{}", fmt::join(all.all(), ", ")));
  }
  if (!cause.rule.empty()) found.explains = {cause.rule};
  if (cause.has_more_work && 2 * late.to_exchanges_ns > late.total_ns) {
    const std::vector<std::uint32_t>& group = job.groups[late.group].ranks;
    const auto on_time = std::ranges::count_if(
        group, [&](std::uint32_t rank) { return !found.late_ranks.contains(rank); });
    finding.fix = balance_the_experts;
    finding.assumption = "Assumes that its extra work is shared among the ranks of its group.";
    finding.saving_ns_per_step = late.per_step_ns() * on_time / std::ssize(group);
  } else if (share_of(late.steps, std::ssize(job.calls[found.worst].period_ns)) <
             least_shared_steps) {
    finding.saving_ns_per_step = late.per_step_ns();
  }
  if (has_short_transfers(job)) found.explains.emplace_back("exposed-communication");
  found.verdict = Diagnosis{std::move(finding)};
}

JobVerdict check(const JobSubject& subject) {
  const auto lateness = measure_lateness(subject.job, subject.thresholds[least_lateness]);
  JobVerdict found;
  if (std::string why = why_not_comparable(subject.job, subject.figures.job); !why.empty())
    found.verdict = NotChecked{std::move(why)};
  for (std::size_t rank = 0; rank < lateness.size(); ++rank) {
    const Lateness& late = lateness[rank];
    if (late.total_ns <= 0 ||
        share_of(late.total_ns, late.step_ns) < subject.thresholds[least_lateness] ||
        share_of(late.late_steps, late.steps) < subject.thresholds[least_late_steps]) {
      continue;
    }
    if (late.steps < fewest_steps) {
      found.verdict = NotChecked{fmt::format(
          "record {} or more steps on all ranks, to tell a slow rank from chance", fewest_steps)};
      continue;
    }
    if (found.late_ranks.empty() || late.per_step_ns() > lateness[found.worst].per_step_ns())
      found.worst = rank;
    found.late_ranks.insert(rank);
  }
  if (!found.late_ranks.empty()) describe(subject, lateness, found);
  return found;
}

}  // namespace

Rule straggler_rule() {
  return {.name = "straggler",
          .needs = {Need::collectives},
          .thresholds = {least_lateness, least_late_steps},
          .check_job = check,
          .points_at = PointsAt::collectives};
}

}  // namespace stepscope::analyzer
