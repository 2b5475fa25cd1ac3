// Ranks that take turns at being last, because the work of their batches differs.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analyzer/ranks/rounds.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Of step time, which equal work would save.
constexpr Threshold least_share{"uneven-ranks-share", 0.08};

constexpr std::int64_t fewest_steps = 4;
// Of the steps with a last rank. One that is last more often is a straggler.
constexpr double most_turns = 0.85;
// Of the steps. A few stalls are no imbalance.
constexpr double least_uneven_steps = 0.4;
// The arithmetic must differ by this part of what the time does, or else the machine is to blame.
constexpr double least_explained = 0.4;

// Where a rank's steady steps went, by period.
std::vector<std::int64_t> compute_by_period(const RankReport& rank) {
  std::vector<std::int64_t> compute_ns;
  for (std::size_t step = 0; step < rank.parts.by_step.size(); ++step) {
    const auto& parts = rank.parts.by_step[step];
    if (rank.step_facts[step].is_steady)
      compute_ns.push_back(parts[Part::compute] + parts[Part::untraced]);
  }
  return compute_ns;
}

// Of one group, summed over its steps. Each figure is about the last rank of a step.
struct Imbalance {
  std::int64_t saving_per_step_ns() const { return steps == 0 ? 0 : extra_ns / steps; }

  std::int64_t steps = 0;
  std::int64_t uneven_steps = 0;
  std::int64_t step_ns = 0;
  std::int64_t extra_ns = 0;  // What it computed longer than the mean, as far as others waited.
  std::int64_t mean_ns = 0;
  std::int64_t late_ns = 0;
  std::int64_t late_to_exchanges_ns = 0;
  double flops = 0;
  double mean_flops = 0;
  std::map<std::uint32_t, std::int64_t> turns;
};

class Measure {
 public:
  explicit Measure(const JobSubject& subject)
      : job_{subject.job}, least_share_{subject.thresholds[least_share]} {
    for (const RankReport& rank : subject.figures.ranks)
      compute_ns_.push_back(compute_by_period(rank));
  }

  void add(const Round& round, Imbalance& sum) const {
    std::int64_t mean_ns = 0;
    double mean_flops = 0;
    for (const auto& [rank, period, late_ns, to_exchanges_ns] : round.entries) {
      if (period >= compute_ns_[rank].size()) return;
      mean_ns += compute_ns_[rank][period] / std::ssize(round.entries);
      mean_flops +=
          job_.calls[rank].period_flops[period] / static_cast<double>(round.entries.size());
    }
    const auto [rank, period, late_ns, to_exchanges_ns] =
        std::ranges::max(round.entries, {}, &Round::Entry::late_ns);
    const std::int64_t step_ns = job_.calls[rank].period_ns[period];
    const std::int64_t extra_ns =
        std::clamp<std::int64_t>(compute_ns_[rank][period] - mean_ns, 0, round.held_up_ns);
    ++sum.steps;
    sum.step_ns += step_ns;
    sum.extra_ns += extra_ns;
    sum.mean_ns += mean_ns;
    sum.late_ns += late_ns;
    sum.late_to_exchanges_ns += to_exchanges_ns;
    sum.flops += job_.calls[rank].period_flops[period];
    sum.mean_flops += mean_flops;
    if (share_of(extra_ns, step_ns) < least_share_ / 2) return;
    ++sum.uneven_steps;
    ++sum.turns[rank];
  }

 private:
  const Job& job_;
  double least_share_;
  std::vector<std::vector<std::int64_t>> compute_ns_;
};

std::pair<std::uint32_t, std::int64_t> most_often_last(const Imbalance& sum) {
  return *std::ranges::max_element(sum.turns, {}, [](const auto& each) { return each.second; });
}

bool is_fault(const Job& job, const Imbalance& sum, double least) {
  if (sum.steps < fewest_steps || sum.turns.empty() ||
      share_of(sum.extra_ns, sum.step_ns) < least ||
      share_of(sum.uneven_steps, sum.steps) < least_uneven_steps)
    return false;
  const auto [rank, turns] = most_often_last(sum);
  if (share_of(turns, sum.uneven_steps) > most_turns) return false;
  if (sum.mean_flops > 0)
    return sum.flops / sum.mean_flops - 1 >= least_explained * share_of(sum.extra_ns, sum.mean_ns);
  // Without shapes, only a machine that nothing is known to slow down vouches for the times.
  return std::ranges::none_of(job.findings[rank], [](const Finding* finding) {
    return find_rule(finding->rule)->lever == Lever::machine;
  });
}

// The line with most of the work.
std::string location_of(const RankReport& rank) {
  const auto& lines = rank.owners.lines;
  return lines.empty() ? "" : lines.front().location;
}

Finding describe(const Imbalance& sum, const RankReport& rank) {
  Finding finding{
      .title = "The ranks take turns at having the most work",
      .summary = fmt::format(
          "In {} of {} one rank computes longer than the others, which wait for it, and {} ranks "
          "take turns at that. The last rank computes {} longer than the mean",
          sum.uneven_steps, format_count(sum.steps, "step"), sum.turns.size(),
          format_share(share_of(sum.extra_ns, sum.mean_ns))),
      .location = location_of(rank),
      .fix =
          "Balance the lengths of the ranks' batches: deal samples of like length to all ranks "
          "in each step, or pack them to a fixed number of tokens.",
      .assumption = "Assumes that each rank gets the mean of each step's work.",
      .evidence = {{"steps", sum.steps},
                   {"uneven_steps", sum.uneven_steps},
                   {"share_of_step", share_of(sum.extra_ns, sum.step_ns)}},
      .observed_ns = sum.extra_ns,
      .saving_ns_per_step = sum.saving_per_step_ns(),
      .saving_alone_ns_per_step = sum.saving_per_step_ns(),
      .saving_ns = sum.saving_per_step_ns() * rank.steady_steps};
  if (sum.mean_flops > 0) {
    const double extra = sum.flops / sum.mean_flops - 1;
    finding.summary += fmt::format(", and has {} more arithmetic to do.", format_share(extra));
    finding.evidence.emplace_back("extra_work_share", extra);
  } else {
    finding.summary += ". The trace has no shapes to show that its work is larger.";
    finding.doubt = Doubt{0.3, 1};
  }
  if (2 * sum.late_to_exchanges_ns > sum.late_ns) finding.fix = balance_the_experts;
  return finding;
}

JobVerdict check(const JobSubject& subject) {
  const Job& job = subject.job;
  const std::vector<Round> rounds = find_rounds(job);
  std::map<std::uint32_t, Imbalance> by_group;
  if (!rounds.empty()) {
    const Measure measure{subject};
    for (const Round& round : rounds) measure.add(round, by_group[round.group]);
  }
  const Imbalance* worst = nullptr;
  for (const auto& [group, sum] : by_group) {
    if (is_fault(job, sum, subject.thresholds[least_share]) &&
        (worst == nullptr || sum.saving_per_step_ns() > worst->saving_per_step_ns()))
      worst = &sum;
  }
  if (worst != nullptr) {
    const std::uint32_t rank = most_often_last(*worst).first;
    JobVerdict found{Diagnosis{describe(*worst, subject.figures.ranks[rank])}, rank};
    if (has_short_transfers(job)) found.explains = {"exposed-communication"};
    return found;
  }
  if (std::string why = why_not_comparable(job, subject.figures.job); !why.empty())
    return {NotChecked{std::move(why)}};
  const auto has_enough = [](const auto& group) { return group.second.steps >= fewest_steps; };
  if (rounds.empty() || std::ranges::any_of(by_group, has_enough)) return {};
  return {NotChecked{fmt::format("record {} or more steps on all ranks", fewest_steps)}};
}

}  // namespace

Rule uneven_ranks_rule() {
  return {.name = "uneven-ranks",
          .needs = {Need::collectives},
          .thresholds = {least_share},
          .check_job = check,
          .points_at = PointsAt::collectives};
}

}  // namespace stepscope::analyzer
