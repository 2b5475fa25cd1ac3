#include "analyzer/conclusions.h"

#include <algorithm>
#include <tuple>

#include "analyzer/ranks/meetings.h"

namespace stepscope::analyzer {
namespace {

void add_verdict(Verdict verdict, std::int64_t rank, RuleStatus& status,
                 std::vector<Finding>& findings) {
  if (auto* diagnosis = std::get_if<Diagnosis>(&verdict)) {
    diagnosis->finding.rule = status.rule;
    diagnosis->finding.rank = rank;
    if (diagnosis->finding.places.empty())
      diagnosis->finding.places = {{diagnosis->finding.location}};
    findings.push_back(std::move(diagnosis->finding));
    status = {.rule = status.rule, .status = Status::finding};
  } else if (auto* unknown = std::get_if<NotChecked>(&verdict);
             unknown != nullptr && status.status == Status::clean) {
    status.status = Status::not_checked;
    status.how_to_check = std::move(unknown->how_to_check);
  }
}

// On top of what the rule has found in steps that are not replayed.
void credit(Finding& finding, const Saving& saving, const RankReport& rank) {
  finding.saving_ns = finding.saving_ns.value_or(0) + saving.own_ns;
  if (rank.steady_steps == 0) return;
  const std::int64_t unreplayed_ns = finding.saving_ns_per_step.value_or(0);
  finding.saving_ns_per_step = unreplayed_ns + saving.own_ns / rank.steady_steps;
  finding.saving_alone_ns_per_step = unreplayed_ns + saving.alone_ns / rank.steady_steps;
}

void add_job_verdict(JobVerdict found, const JobSavings& savings, RuleStatus& status,
                     Report& report) {
  const RankReport& worst = report.ranks[found.worst];
  add_verdict(std::move(found.verdict), worst.rank, status, report.findings);
  if (found.late_ranks.empty()) return;
  const std::int64_t saved_ns = savings.of_straggler(found.worst);
  credit(report.findings.back(), {.own_ns = saved_ns, .alone_ns = saved_ns}, worst);
}

// One for each rule. Those that judge single ranks have nothing to say here.
std::vector<JobVerdict> check_job(const JobSubject& subject) {
  std::vector<JobVerdict> verdicts;
  for (const Rule& rule : all_rules())
    verdicts.push_back(rule.check_job ? rule.check_job(subject) : JobVerdict{});
  return verdicts;
}

void add_replays(const JobSavings& savings, std::span<RankReport> ranks) {
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    ranks[at].replayed_ns = savings.unchanged().total_ns[at];
    ranks[at].job_path_ns = savings.unchanged().path_ns[at];
  }
  for (std::size_t question = 0; question < ranks.front().answers.size(); ++question) {
    const std::vector<std::int64_t> saved_ns = savings.of_what_if(question);
    for (std::size_t at = 0; at < ranks.size(); ++at)
      ranks[at].answers[question].saving_ns = saved_ns[at];
  }
}

void add_communication(const Job& job, Report& report) {
  report.job = job_figures(job);
  std::vector<RankCommunication> by_rank = communication_by_rank(job);
  for (std::size_t at = 0; at < by_rank.size(); ++at)
    report.ranks[at].communication = std::move(by_rank[at]);
}

// Two rules may see one cause. The later then names the same line, and has little left to give.
void drop_echoes(Report& report) {
  std::vector<Finding> kept;
  for (Finding& finding : report.findings) {
    const bool adds_little =
        2 * finding.saving_ns_per_step.value_or(0) < finding.saving_alone_ns_per_step.value_or(0);
    const auto is_same_cause = [&](const Finding& earlier) {
      return earlier.rank == finding.rank && earlier.location == finding.location &&
             !earlier.location.empty();
    };
    if (!adds_little || !find_rule(finding.rule)->is_general ||
        std::ranges::none_of(kept, is_same_cause))
      kept.push_back(std::move(finding));
  }
  report.findings = std::move(kept);
  for (RuleStatus& rule : report.rules) {
    if (rule.status == Status::finding &&
        std::ranges::count(report.findings, rule.rule, &Finding::rule) == 0)
      rule.status = Status::clean;
  }
}

// By what the whole run gains, so that a cost which is paid once has its place among the others.
void sort_by_gain(Report& report) {
  std::int64_t steps = 1;
  for (const RankReport& rank : report.ranks) steps = std::max(steps, std::ssize(rank.steps));
  // An empty optional is the smallest, so findings with no estimate come last.
  std::ranges::stable_sort(report.findings, std::ranges::greater{}, [&](const Finding& finding) {
    std::optional<double> gain_ns;
    if (finding.saving_ns) gain_ns = static_cast<double>(*finding.saving_ns);
    if (finding.saving_ns_per_step)
      gain_ns = static_cast<double>(*finding.saving_ns_per_step) * static_cast<double>(steps);
    return std::tuple{gain_ns, finding.saving_bytes, finding.observed_ns};
  });
}

}  // namespace

void conclude(std::vector<RankAnalysis> ranks, const AnalysisOptions& options, Report& report) {
  // With no process recorded, there is no evidence for any rule.
  const RuleStatus unchecked{.status = Status::not_checked, .how_to_check = "the trace is empty"};
  for (const Rule& rule : all_rules())
    report.rules.emplace_back(ranks.empty() ? unchecked : RuleStatus{}).rule = rule.name;
  if (ranks.empty()) return;

  Job job;
  std::vector<Scenarios> scenarios;
  for (RankAnalysis& rank : ranks) {
    job.numbers.push_back(rank.report.rank);
    job.calls.push_back(std::move(rank.calls));
    job.schedules.push_back(std::move(rank.schedule));
    scenarios.push_back(std::move(rank.scenarios));
    report.ranks.push_back(std::move(rank.report));
  }
  convene(job);
  add_communication(job, report);
  std::vector<JobVerdict> job_verdicts = check_job({job, report, options.thresholds});
  std::set<std::size_t> late_ranks;
  for (const JobVerdict& each : job_verdicts)
    late_ranks.insert(each.late_ranks.begin(), each.late_ranks.end());
  const JobSavings savings{job.schedules, scenarios, late_ranks};
  add_replays(savings, report.ranks);

  for (std::size_t rule = 0; rule < report.rules.size(); ++rule) {
    RuleStatus& status = report.rules[rule];
    // A finding about the job concerns every rank, so it is told whichever is shown.
    add_job_verdict(std::move(job_verdicts[rule]), savings, status, report);
    std::vector<Saving> by_rank;
    for (std::size_t at = 0; at < ranks.size(); ++at) {
      const RankReport& rank = report.ranks[at];
      if (!options.shows(rank.rank)) continue;
      add_verdict(std::move(ranks[at].verdicts[rule]), rank.rank, status, report.findings);
      if (!scenarios[at].fixes.contains(rule)) continue;
      if (by_rank.empty()) by_rank = savings.of_rule(rule);
      credit(report.findings.back(), by_rank[at], rank);
      if (const auto amend = all_rules()[rule].amend) amend(rank, report.findings.back());
    }
  }
  std::erase_if(report.ranks, [&](const RankReport& rank) { return !options.shows(rank.rank); });
  drop_echoes(report);
  sort_by_gain(report);
}

}  // namespace stepscope::analyzer
