// The part of the outline that says what to fix, and what was checked.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "analyzer/rules/echo.h"
#include "analyzer/rules/ranks/hang.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "outline/hang.h"
#include "outline/outline.h"

namespace stepscope::outline {
namespace {

using analyzer::Finding;
using analyzer::format_duration;
using analyzer::format_share;
using analyzer::RankReport;
using analyzer::Report;
using analyzer::share_of;
using analyzer::Status;

constexpr double minor_share = 0.01;
// What a finding would save alone is worth a word once it differs from its credit by this factor.
constexpr double notable_overlap = 1.1;
constexpr std::size_t most_unchecked_named = 4;

bool is_paid_once(const Finding& finding, const Report& report) {
  return report.plan.has_steps && !finding.saving_ns_per_step;
}

// In a step, or in all if there are none or it is paid once.
std::int64_t saving_of(const Finding& finding) {
  return finding.saving_ns_per_step.value_or(finding.saving_ns.value_or(0));
}

// The job goes at its slowest rank's pace, so it may gain less than the finding's own rank does.
std::int64_t job_saving_of(const Finding& finding, const Report& report) {
  const auto stage =
      std::ranges::find_if(report.plan.stages, [&](const analyzer::Plan::Stage& each) {
        return std::ranges::count(each.rules, finding.rule) > 0;
      });
  if (report.ranks.size() == 1 || stage == report.plan.stages.end()) return saving_of(finding);
  std::int64_t all_ns = 0;
  for (const std::string& rule : stage->rules) {
    const auto first = std::ranges::find(report.findings, rule, &Finding::rule);
    if (first != report.findings.end()) all_ns += saving_of(*first);
  }
  return std::llround(share_of(saving_of(finding), all_ns) * static_cast<double>(stage->saving_ns));
}

double share_saved(const Finding& finding, const Report& report) {
  const auto rank = std::ranges::find(report.ranks, finding.rank, &RankReport::rank);
  const bool is_of_run =
      is_paid_once(finding, report) && rank != report.ranks.end() && rank->host.wall_time;
  return share_of(job_saving_of(finding, report),
                  is_of_run ? rank->host.wall_time->total_ns() : report.plan.step_ns);
}

std::string gain_of(const Finding& finding, const Report& report) {
  if (finding.saving_bytes.value_or(0) > 0 && share_saved(finding, report) < minor_share)
    return "-" + analyzer::format_bytes(*finding.saving_bytes);
  if (const std::int64_t ns = job_saving_of(finding, report); ns > 0) {
    const bool is_once = is_paid_once(finding, report);
    const std::string_view when = is_once ? " once" : " in all";
    return fmt::format("-{}{} ({}{})", format_duration(ns), finding.saving_ns_per_step ? "" : when,
                       format_share(share_saved(finding, report)), is_once ? " of the run" : "");
  }
  if (!finding.saving_ns) return {};
  const bool pays_alone = finding.saving_alone_ns_per_step.value_or(report.plan.saving_ns()) > 0;
  return pays_alone ? "no further gain" : "no gain now";
}

std::string title_of(const Finding& worst, const Report& report) {
  const std::string gain = gain_of(worst, report);
  std::string title = gain.empty() ? worst.title : fmt::format("{}  {}", gain, worst.title);
  // The title of a hang names its ranks, and may blame none.
  if (report.ranks.size() == 1 || worst.rule == analyzer::hang_rule_name) return title;
  const auto count = std::ranges::count(report.findings, worst.rule, &Finding::rule);
  if (count == 1) return fmt::format("{} (rank {})", title, worst.rank);
  return fmt::format("{} ({}, most on rank {})", title, analyzer::format_count(count, "rank"),
                     worst.rank);
}

std::string as_sentence(const std::string& text) {
  return text.empty() || text.ends_with('.') ? text : text + '.';
}

// "1", "1 and 2", "1, 2 and 3"
std::string list_of(std::span<const std::size_t> numbers) {
  if (numbers.size() < 2) return fmt::format("{}", fmt::join(numbers, ""));
  return fmt::format("{} and {}", fmt::join(numbers.first(numbers.size() - 1), ", "),
                     numbers.back());
}

// Each rule's advice has a number, from 1.
std::vector<std::size_t> numbers_of(std::span<const std::string> rules, const Report& report) {
  std::vector<std::size_t> numbers;
  std::set<std::string_view> seen;
  for (const Finding& finding : report.findings) {
    if (!is_echo(finding) && seen.insert(finding.rule).second &&
        std::ranges::count(rules, finding.rule) > 0)
      numbers.push_back(seen.size());
  }
  return numbers;
}

std::string basis_of(const Finding& finding, const Report& report) {
  std::string basis = fmt::format("[{}]", finding.rule);
  if (!finding.assumption.empty()) basis += ' ' + finding.assumption;
  const auto saving_ns = static_cast<double>(saving_of(finding));
  if (finding.doubt && share_saved(finding, report) >= minor_share) {
    const auto times = [&](double factor) {
      const std::int64_t ns = std::llround(factor * saving_ns);
      return format_duration(is_paid_once(finding, report) ? ns
                                                           : std::min(ns, report.plan.step_ns));
    };
    basis += fmt::format(" It may save from {} to {}.", times(finding.doubt->least),
                         times(finding.doubt->most));
  }
  const std::int64_t alone_ns = finding.saving_alone_ns_per_step.value_or(saving_of(finding));
  for (const analyzer::Plan::Stage& stage : report.plan.stages) {
    if (stage.rules.size() > 1 && std::ranges::count(stage.rules, finding.rule) > 0)
      return fmt::format("{} Fixes {} pay together.", basis,
                         list_of(numbers_of(stage.rules, report)));
  }
  if (static_cast<double>(alone_ns) > notable_overlap * saving_ns)
    return fmt::format("{} Without the fixes above it would save {}.", basis,
                       format_duration(alone_ns));
  if (saving_ns > notable_overlap * static_cast<double>(alone_ns))
    return fmt::format("{} It pays only after the fixes above.", basis);
  if (finding.saving_ns != 0) return basis;
  return basis + (finding.saving_ns_per_step
                      ? " The step waits for something else."
                      : " The run waits for something else, or another finding has the credit.");
}

std::int64_t count_of(const Report& report, Status status) {
  return std::ranges::count(report.rules, status, &analyzer::RuleStatus::status);
}

}  // namespace

std::vector<Advice> advice(const Report& report) {
  std::vector<Advice> all;
  std::set<std::string_view> rules;
  for (const Finding& finding : report.findings) {
    if (is_echo(finding) || !rules.insert(finding.rule).second) continue;
    const analyzer::Rule* rule = analyzer::find_rule(finding.rule);
    const bool is_minor = finding.saving_ns && !finding.saving_bytes &&
                          (rule == nullptr || !rule->is_never_minor) &&
                          share_saved(finding, report) < minor_share;
    all.push_back({&finding, title_of(finding, report), as_sentence(finding.summary),
                   basis_of(finding, report), is_minor});
  }
  return all;
}

PlanChart plan_chart(const Report& report) {
  if (report.hang) return {};  // It would stand above the one finding that matters.
  const analyzer::Plan& plan = report.plan;
  PlanChart chart{.rows = {{"now", format_duration(plan.step_ns)}}};
  std::vector<std::size_t> fixes;
  for (const analyzer::Plan::Stage& stage : plan.stages) {
    const std::vector<std::size_t> numbers = numbers_of(stage.rules, report);
    if (numbers.empty() || share_of(stage.saving_ns, plan.step_ns) < minor_share) break;
    fixes.insert(fixes.end(), numbers.begin(), numbers.end());
    chart.rows.push_back({"after " + list_of(numbers), format_duration(stage.step_ns),
                          share_of(stage.step_ns, plan.step_ns)});
  }
  if (fixes.empty()) return {};
  const bool are_the_first = fixes.size() > 1 && fixes.back() == fixes.size();
  const std::string which =
      are_the_first ? fmt::format("these {} fixes", fixes.size())
                    : fmt::format("fix{} {}", fixes.size() > 1 ? "es" : "", list_of(fixes));
  chart.sentence = fmt::format("With {} {} takes {} instead of {}.", which,
                               plan.has_steps ? "the mean step" : "the trace",
                               chart.rows.back().time, chart.rows.front().time);
  if (chart.rows.size() == 2) chart.rows.clear();
  return chart;
}

std::string findings_heading(const Report& report) {
  const std::int64_t unchecked = count_of(report, Status::not_checked);
  if (!std::ranges::all_of(advice(report), &Advice::is_minor)) return "Findings";
  if (shows_only_flight_records(report)) {
    return count_of(report, Status::clean) > 0 ? "These flight records show no hang"
                                               : "The flight records that are whole show no hang";
  }
  if (4 * unchecked <= std::ssize(report.rules))
    return report.findings.empty() ? "No findings" : "Nothing that was found is worth 1%";
  std::string_view opening = report.findings.empty() ? "Nothing was found, but"
                                                     : "Nothing that was found is worth 1%, but";
  if (2 * unchecked > std::ssize(report.rules))
    opening = "Too little could be checked for a verdict:";
  return fmt::format("{} {} of {} checks lack their evidence", opening, unchecked,
                     report.rules.size());
}

std::string checks_line(const Report& report) {
  if (shows_only_flight_records(report))
    return fmt::format("Nothing else was checked: {}.", analyzer::only_a_flight_record);
  const std::int64_t clean = count_of(report, Status::clean);
  std::string line =
      fmt::format("{} {}check{} clean.", clean, report.findings.empty() ? "" : "other ",
                  clean == 1 ? " is" : "s are");
  std::vector<std::string_view> unchecked;
  for (const analyzer::RuleStatus& rule : report.rules) {
    if (rule.status == Status::not_checked) unchecked.push_back(rule.rule);
  }
  if (unchecked.empty()) return line;
  if (unchecked.size() > most_unchecked_named)
    return fmt::format("{} {} could not be made.", line, unchecked.size());
  return fmt::format("{} Not checked: {}.", line, fmt::join(unchecked, ", "));
}

std::vector<std::string> rule_notes(const Report& report) {
  if (shows_only_flight_records(report)) return {};
  std::map<std::string_view, std::vector<std::string_view>> unchecked;
  for (const analyzer::RuleStatus& rule : report.rules) {
    if (rule.status == Status::not_checked) unchecked[rule.how_to_check].push_back(rule.rule);
  }
  std::vector<std::string> notes;
  notes.reserve(unchecked.size());
  for (const auto& [how, rules] : unchecked)
    notes.push_back(fmt::format("Not checked: {} ({})", fmt::join(rules, ", "), how));
  return notes;
}

}  // namespace stepscope::outline
