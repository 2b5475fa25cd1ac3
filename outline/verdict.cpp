// The part of the outline that comes first: where the step and the run went.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyzer/units.h"
#include "outline/caveats.h"
#include "outline/outline.h"
#include "outline/tables/cells.h"

namespace stepscope::outline {
namespace {

using analyzer::format_count;
using analyzer::format_duration;
using analyzer::format_share;
using analyzer::Part;
using analyzer::RankReport;
using analyzer::Report;
using analyzer::share_of;

constexpr double least_named_share = 0.01;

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
  return fmt::format(
      "What if {}: {}{} {} ({}), from {}", answer.question, answer.saving_ns < 0 ? '+' : '-',
      format_duration(std::abs(answer.saving_ns) / std::max<std::int64_t>(rank.steady_steps, 1)),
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
  if (share_of(time.training_ns + time.other_ns, time.total_ns()) > 1 - least_named_share)
    return {};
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

}  // namespace stepscope::outline
