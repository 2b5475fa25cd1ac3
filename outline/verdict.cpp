// The part of the outline that comes first: where the step went, and what to fix.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "outline/caveats.h"
#include "outline/outline.h"
#include "outline/tables/cells.h"

namespace stepscope::outline {
namespace {

using analyzer::Finding;
using analyzer::format_count;
using analyzer::format_duration;
using analyzer::format_share;
using analyzer::Part;
using analyzer::RankReport;
using analyzer::Report;
using analyzer::share_of;

constexpr double least_named_share = 0.01;
constexpr double minor_share = 0.005;
// What a finding would save alone is worth a word once it is this many times its credit.
constexpr double notable_overlap = 1.1;

// "-20.3 ms"
std::string change_of(std::int64_t saving_ns) {
  return (saving_ns < 0 ? "+" : "-") + format_duration(std::abs(saving_ns));
}

// Of the time that savings count from, on the finding's rank if that is shown.
double share_of_run(std::int64_t ns, const Finding& finding, const Report& report) {
  const auto own = std::ranges::find(report.ranks, finding.rank, &RankReport::rank);
  const RankReport& rank = own == report.ranks.end() ? report.ranks.front() : *own;
  if (!finding.saving_ns_per_step && !rank.steps.empty() && rank.host.wall_time)
    return share_of(ns, rank.host.wall_time->total_ns());
  std::int64_t step_ns = rank.replayed_ns / std::max<std::int64_t>(rank.steady_steps, 1);
  // The steps with detail may have missed what takes the time.
  const auto later = std::span{rank.step_facts}.subspan(rank.warmup_steps);
  const auto is_left_out = [](const analyzer::StepFacts& step) {
    return step.detail != analyzer::StepDetail::whole;
  };
  if (rank.step_times && std::ranges::any_of(later, is_left_out))
    step_ns = std::max(step_ns, rank.step_times->total_ns / std::ssize(rank.step_costs_ns));
  return share_of(ns, step_ns);
}

// In a step, or in all if there are none.
std::int64_t saving_of(const Finding& finding) {
  return finding.saving_ns_per_step.value_or(finding.saving_ns.value_or(0));
}

std::int64_t saving_alone_of(const Finding& finding) {
  return finding.saving_alone_ns_per_step.value_or(saving_of(finding));
}

std::string gain_of(const Finding& finding, const Report& report) {
  if (const std::int64_t ns = saving_of(finding); ns > 0) {
    return fmt::format("{}{} ({})", change_of(ns), finding.saving_ns_per_step ? "" : " in all",
                       format_share(share_of_run(ns, finding, report)));
  }
  if (finding.saving_bytes.value_or(0) > 0)
    return "-" + analyzer::format_bytes(*finding.saving_bytes);
  if (!finding.saving_ns) return {};
  return saving_alone_of(finding) > 0 ? "no further gain" : "no gain now";
}

std::string title_of(const Finding& worst, const Report& report) {
  const std::string gain = gain_of(worst, report);
  std::string title = gain.empty() ? worst.title : fmt::format("{}  {}", gain, worst.title);
  if (report.ranks.size() == 1) return title;
  const auto count = std::ranges::count(report.findings, worst.rule, &Finding::rule);
  if (count == 1) return fmt::format("{} (rank {})", title, worst.rank);
  return fmt::format("{} ({} ranks, most on rank {})", title, count, worst.rank);
}

std::string as_sentence(const std::string& text) {
  return text.empty() || text.ends_with('.') ? text : text + '.';
}

std::string basis_of(const Finding& finding) {
  std::string basis = fmt::format("[{}]", finding.rule);
  if (!finding.assumption.empty()) basis += ' ' + finding.assumption;
  const std::int64_t alone_ns = finding.saving_alone_ns_per_step.value_or(0);
  if (static_cast<double>(alone_ns) >
      notable_overlap * static_cast<double>(finding.saving_ns_per_step.value_or(0))) {
    return fmt::format(
        "{} Alone it would save {} a step; other findings are credited with the rest.", basis,
        format_duration(alone_ns));
  }
  if (finding.saving_ns != 0) return basis;
  return basis + (finding.saving_ns_per_step
                      ? " The step waits for something else."
                      : " The run waits for something else, or another finding has the credit.");
}

std::string answer_line(const RankReport& rank, std::size_t question, const Report& report) {
  const analyzer::Answer& answer = rank.answers[question];
  const auto matches = [question](const RankReport& each) {
    return each.answers[question].matches > 0;
  };
  if (std::ranges::none_of(report.ranks, matches)) {
    return fmt::format("What if {}: no kernel, operator or range has such a name", answer.question);
  }
  if (answer.saving_ns == 0) {
    return fmt::format("What if {}: no change from {}; the time goes elsewhere", answer.question,
                       format_count(answer.matches, "event"));
  }
  return fmt::format("What if {}: {} {} ({}), from {}", answer.question,
                     change_of(answer.saving_ns / std::max<std::int64_t>(rank.steady_steps, 1)),
                     rank.steady_steps > 0 ? "a step" : "in all",
                     format_share(share_of(std::abs(answer.saving_ns), rank.replayed_ns)),
                     format_count(answer.matches, "event"));
}

}  // namespace

std::string_view words_for(Part part) {
  static constexpr analyzer::ByPart<std::string_view> words{
      {"compute", "exposed communication", "copies", "untraced GPU work", "waiting for data",
       "compiling", "idle after syncs", "waiting for launches", "allocating", "garbage collection",
       "checkpoints", "evaluation", "Python", "other host work"}};
  return words[part];
}

std::vector<PartShare> step_shares(const RankReport& rank) {
  if (shows_only_memory(rank) || shows_only_compiles(rank)) return {};
  const std::int64_t whole_ns = steady_ns(rank);
  std::vector<PartShare> shares;
  for (const Part part : analyzer::all_parts) {
    const double share = share_of(rank.parts.steady_ns[part], whole_ns);
    if (share < least_named_share) continue;
    shares.push_back({part, share, fmt::format("{} {}", words_for(part), format_share(share))});
  }
  std::ranges::stable_sort(shares, std::ranges::greater{}, &PartShare::share);
  return shares;
}

std::vector<std::string> run_shares(const RankReport& rank) {
  if (!rank.host.wall_time || rank.steps.empty()) return {};
  const analyzer::WallTime& time = *rank.host.wall_time;
  std::vector<std::pair<std::int64_t, std::string_view>> parts{
      {time.training_ns, "training"},     {time.startup_ns, "start-up"},
      {time.evaluation_ns, "evaluation"}, {time.checkpoint_ns, "checkpoints"},
      {time.compile_ns, "compiling"},     {time.other_ns, "other"}};
  std::ranges::stable_sort(parts, std::ranges::greater{},
                           [](const auto& part) { return part.first; });
  std::vector<std::string> shares;
  for (const auto& [ns, words] : parts) {
    const double share = share_of(ns, time.total_ns());
    if (share >= least_named_share)
      shares.push_back(fmt::format("{} {}", words, format_share(share)));
  }
  if (share_of(time.training_ns, time.total_ns()) > 1 - least_named_share) return {};
  return shares;
}

std::string run_line(const RankReport& rank) {
  const std::vector<std::string> shares = run_shares(rank);
  if (shares.empty()) return {};
  return fmt::format("Run of {}: {}.", format_duration(rank.host.wall_time->total_ns()),
                     fmt::join(shares, ", "));
}

std::vector<std::string> step_notes(const Report& report) {
  std::vector<std::string> notes;
  const RankReport* rank = featured_rank(report);
  if (rank == nullptr) return notes;
  if (report.ranks.size() > 1 && !step_shares(*rank).empty())
    notes.push_back(fmt::format("These are the shares of {}.", describe_featured_rank(report)));
  for (std::string& caveat : caveats(*rank)) notes.push_back(std::move(caveat));
  for (std::size_t question = 0; question < rank->answers.size(); ++question) {
    notes.push_back(answer_line(*rank, question, report));
  }
  return notes;
}

std::vector<Advice> advice(const Report& report) {
  std::vector<Advice> all;
  std::set<std::string_view> rules;
  for (const Finding& finding : report.findings) {
    if (!rules.insert(finding.rule).second) continue;
    const analyzer::Rule* rule = analyzer::find_rule(finding.rule);
    const bool is_minor = finding.saving_ns && !finding.saving_bytes &&
                          (rule == nullptr || !rule->is_never_minor) &&
                          share_of_run(saving_alone_of(finding), finding, report) < minor_share;
    all.push_back({&finding, title_of(finding, report), as_sentence(finding.summary),
                   basis_of(finding), is_minor});
  }
  return all;
}

std::vector<std::string> rule_notes(const Report& report) {
  std::vector<std::string_view> clean;
  std::map<std::string_view, std::vector<std::string_view>> unchecked;
  for (const analyzer::RuleStatus& rule : report.rules) {
    if (rule.status == analyzer::Status::clean) clean.push_back(rule.rule);
    if (rule.status == analyzer::Status::not_checked)
      unchecked[rule.how_to_check].push_back(rule.rule);
  }
  std::vector<std::string> notes;
  notes.reserve(unchecked.size() + 1);
  for (const auto& [how, rules] : unchecked) {
    notes.push_back(fmt::format("Not checked: {} ({})", fmt::join(rules, ", "), how));
  }
  if (!clean.empty()) notes.push_back(fmt::format("Clean: {}", fmt::join(clean, ", ")));
  return notes;
}

}  // namespace stepscope::outline
