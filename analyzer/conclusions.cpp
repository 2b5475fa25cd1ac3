#include "analyzer/conclusions.h"

#include <algorithm>
#include <utility>

#include "analyzer/evidence/traffic/pipeline_stage.h"
#include "analyzer/plan/stages.h"
#include "analyzer/ranks/meetings.h"
#include "analyzer/rules/echo.h"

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

std::vector<const Finding*> name_findings(RankVerdicts& verdicts) {
  std::vector<const Finding*> findings;
  for (auto& [rule, diagnosis] : verdicts.diagnoses) {
    diagnosis.finding.rule = all_rules()[rule].name;
    findings.push_back(&diagnosis.finding);
  }
  return findings;
}

// A finding about the job speaks for those that see the same time on single ranks. A late rank's
// fault is its own, but its collectives are everybody's. Those findings stay for the gates, and
// promise nothing. Returns the rules that have no finding of their own left.
std::set<std::size_t> silence_explained(std::span<const JobVerdict> of_job,
                                        std::span<RankAnalysis> ranks) {
  std::set<std::size_t> silent;
  for (std::size_t cause = 0; cause < of_job.size(); ++cause) {
    const JobVerdict& verdict = of_job[cause];
    for (const std::string_view name : verdict.explains) {
      const auto rule = static_cast<std::size_t>(find_rule(name) - all_rules().data());
      const bool is_on_all = verdict.late_ranks.empty() ||
                             std::ranges::count(all_rules()[rule].needs, Need::collectives) > 0;
      for (std::size_t at = 0; at < ranks.size(); ++at) {
        Diagnosis* echo = ranks[at].verdicts.find(rule);
        if (echo == nullptr || !(is_on_all || verdict.late_ranks.contains(at))) continue;
        explain_by(all_rules()[cause].name, echo->finding);
        echo->finding.saving_ns = echo->finding.saving_ns_per_step = 0;
      }
      if (is_on_all) silent.insert(rule);
    }
  }
  return silent;
}

// One for each rule. Those that judge single ranks have nothing to say here.
std::vector<JobVerdict> check_job(const JobSubject& subject) {
  std::vector<JobVerdict> verdicts;
  for (const Rule& rule : all_rules())
    verdicts.push_back(rule.check_job ? rule.check_job(subject) : JobVerdict{});
  return verdicts;
}

void add_replays(const JobSavings& savings, std::span<const Scenarios> scenarios,
                 std::span<RankReport> ranks) {
  const Replayed recorded = savings.as_recorded();
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    ranks[at].replayed_ns = recorded.total_ns[at];
    ranks[at].job_path_ns = recorded.path_ns[at];
    if (scenarios[at].as_recorded)
      ranks[at].profiler_ns =
          std::max<std::int64_t>(recorded.total_ns[at] - savings.unchanged().total_ns[at], 0);
  }
  for (std::size_t question = 0; question < ranks.front().answers.size(); ++question) {
    const std::vector<std::int64_t> saved_ns = savings.of_what_if(question);
    for (std::size_t at = 0; at < ranks.size(); ++at)
      ranks[at].answers[question].saving_ns = saved_ns[at];
  }
}

// By rank. The rule gives a saving of its own where the replay would not show what its fix gives.
std::vector<std::int64_t> saved_by_punctual_ranks(const JobSavings& savings, Finding& finding,
                                                  std::span<const RankReport> ranks) {
  const auto own_ns = std::exchange(finding.saving_ns_per_step, std::nullopt);
  if (!own_ns) return savings.of_stragglers();
  std::vector<std::int64_t> saved_ns;
  for (const RankReport& rank : ranks) saved_ns.push_back(*own_ns * rank.steady_steps);
  return saved_ns;
}

void add_communication(const Job& job, Report& report) {
  report.job = job_figures(job);
  std::vector<RankCommunication> by_rank = communication_by_rank(job);
  for (std::size_t at = 0; at < by_rank.size(); ++at)
    report.ranks[at].communication = std::move(by_rank[at]);
}

}  // namespace

void conclude(std::vector<RankAnalysis> ranks, const FixOrder& order,
              const AnalysisOptions& options, Report& report) {
  // With no process recorded, there is no evidence for any rule.
  const RuleStatus unchecked{.status = Status::not_checked, .how_to_check = "the trace is empty"};
  for (const Rule& rule : all_rules())
    report.rules.emplace_back(ranks.empty() ? unchecked : RuleStatus{}).rule = rule.name;
  if (ranks.empty()) return;

  Job job;
  std::vector<Scenarios> scenarios;
  report.ranks.reserve(ranks.size());
  for (RankAnalysis& rank : ranks) {
    job.numbers.push_back(rank.report.rank);
    job.findings.push_back(name_findings(rank.verdicts));
    job.calls.push_back(std::move(rank.calls));
    job.schedules.push_back(std::move(rank.schedule));
    scenarios.push_back(std::move(rank.scenarios));
    report.ranks.push_back(rank.take_report());
  }
  match_ranks(job);
  infer_shape_from_stages(job);
  add_communication(job, report);
  std::vector<JobVerdict> job_verdicts = check_job({job, report, options.thresholds});
  const std::set<std::size_t> silent = silence_explained(job_verdicts, ranks);
  std::set<std::size_t> late_ranks;
  for (const JobVerdict& each : job_verdicts)
    late_ranks.insert(each.late_ranks.begin(), each.late_ranks.end());
  const JobSavings savings{job.schedules, scenarios, late_ranks};
  add_replays(savings, scenarios, report.ranks);

  std::vector<Savings> replayed;
  for (std::size_t rule = 0; rule < report.rules.size(); ++rule) {
    RuleStatus& status = report.rules[rule];
    // A finding about the job concerns every rank, so it is told whichever is shown.
    JobVerdict& of_job = job_verdicts[rule];
    add_verdict(std::move(of_job.verdict), report.ranks[of_job.worst].rank, status,
                report.findings);
    if (!of_job.late_ranks.empty()) {
      report.findings.back().is_replayed = true;
      const auto saved_ns = saved_by_punctual_ranks(savings, report.findings.back(), report.ranks);
      replayed.push_back({rule, saved_ns, saved_ns});
    }
    for (std::size_t at = 0; at < ranks.size(); ++at) {
      const RankReport& rank = report.ranks[at];
      if (!options.shows(rank.rank)) continue;
      add_verdict(ranks[at].verdicts.take(rule), rank.rank, status, report.findings);
      if (scenarios[at].fixes.contains(rule)) report.findings.back().is_replayed = true;
    }
  }
  std::ranges::move(savings.of_fixes(order), std::back_inserter(replayed));
  std::erase_if(replayed, [&](const Savings& each) { return silent.contains(each.rule); });
  make_plan(replayed, options.rank, report);
  for (Finding& finding : report.findings) {
    const auto amend = find_rule(finding.rule)->amend;
    if (amend && finding.is_replayed)
      amend(*std::ranges::lower_bound(report.ranks, finding.rank, {}, &RankReport::rank), finding);
  }
  std::erase_if(report.ranks, [&](const RankReport& rank) { return !options.shows(rank.rank); });
}

}  // namespace stepscope::analyzer
