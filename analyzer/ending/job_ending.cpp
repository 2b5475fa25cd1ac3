#include "analyzer/ending/job_ending.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "analyzer/ending/first_failure.h"
#include "analyzer/report.h"
#include "trace/merge/attempts.h"

namespace stepscope::analyzer {
namespace {

using Attempt = std::vector<Departure>;

constexpr std::size_t most_told_attempts = 3;

// Empty if the trace does not say.
std::string how_it_ended(const Attempt& attempt) {
  if (const auto crash = find_crash(attempt)) return crash->summary;
  if (std::ranges::any_of(attempt, &Departure::stood_still)) return "It hung.";
  const auto any_rank = [&](auto test) {
    return std::ranges::any_of(attempt,
                               [&](const Departure& each) { return !each.assists && test(each); });
  };
  if (any_rank([](const Departure& each) { return each.ending.is_unseen; }))
    return "The trace does not show its end.";
  if (any_rank([](const Departure& each) { return !each.is_finished || each.exit_status > 0; }))
    return "It was stopped from outside.";
  return any_rank([](const Departure& each) { return each.exit_status == 0; }) ? "It ended well."
                                                                               : "";
}

// Of the latest few.
std::vector<std::string> tell_attempts(const std::map<std::size_t, Attempt>& attempts) {
  std::vector<std::string> lines;
  const std::size_t untold = attempts.size() - std::min(attempts.size(), most_told_attempts);
  for (const auto& [number, attempt] : attempts | std::views::drop(untold)) {
    if (const std::string text = how_it_ended(attempt); !text.empty())
      lines.push_back(fmt::format("Attempt {}: {}", number + 1, text));
  }
  return lines;
}

}  // namespace

void JobEnding::add(const trace::Source& source) {
  Process process{.departure = departure_of(source)};
  if (!has_rank(source)) process.issues = issues_of(source);
  // A file's first source also tells what the reading has lost, which may be of any attempt.
  if (other_attempt_of(source)) {
    std::erase_if(process.issues, [](const trace::HealthIssue& issue) {
      return issue.cause != trace::HealthCause::file_lost &&
             issue.cause != trace::HealthCause::damaged_records;
    });
  }
  if (!process.departure && process.issues.empty()) return;
  const std::int64_t rank = process.departure ? process.departure->rank : source.rank;
  processes_[{source.clock_base_ns, source.pid, rank, source.name}] = std::move(process);
}

std::optional<trace::HealthIssue> JobEnding::restarts() const {
  std::map<std::size_t, Attempt> attempts;
  std::size_t judged = 0;
  for (const Process& process : processes_ | std::views::values) {
    if (!process.departure || !process.departure->attempt) continue;
    attempts[process.departure->attempt->number].push_back(*process.departure);
    judged = std::max(judged, process.departure->attempt->judged);
  }
  if (attempts.empty()) return std::nullopt;
  const std::size_t last = std::max(attempts.rbegin()->first, judged);
  std::string message =
      fmt::format("the job was restarted, and this report is of attempt {} of {}{}.", judged + 1,
                  last + 1, judged < last ? ", since it took next to no steps after that" : "");
  for (const std::string& line : tell_attempts(attempts)) message += ' ' + line;
  message.pop_back();  // No message ends with a full stop.
  return trace::HealthIssue{trace::HealthCause::restarted, static_cast<std::int64_t>(last),
                            message};
}

void JobEnding::conclude(Report& report) const {
  Attempt judged;
  for (const Process& process : processes_ | std::views::values) {
    for (const trace::HealthIssue& issue : process.issues) report.health.add(issue);
    if (process.departure && !process.departure->attempt) judged.push_back(*process.departure);
  }
  if (const auto issue = restarts()) report.health.add(*issue);
  if (auto crash = find_crash(std::move(judged), report.hang != nullptr))
    report.crash = std::make_shared<const Crash>(*std::move(crash));
}

std::optional<std::vector<std::string>> explain_ending(const trace::Catalog& catalog) {
  trace::Attempts attempts;
  for (const trace::Source& source : catalog.sources) attempts.add(source);
  std::map<std::size_t, Attempt> by_number;
  for (const trace::Source& source : catalog.sources) {
    if (auto departure = departure_of(source))
      by_number[attempts.attempt_of(source).value_or(0)].push_back(*std::move(departure));
  }
  if (by_number.size() != 1) {
    std::vector<std::string> lines = tell_attempts(by_number);
    return lines.empty() ? std::nullopt : std::optional{std::move(lines)};
  }
  const Attempt& attempt = by_number.begin()->second;
  const auto crash = find_crash(attempt);
  if (!crash) return std::nullopt;
  const auto is_recorded_here = [&](std::int64_t rank) {
    return std::ranges::count(attempt, rank, &Departure::rank) > 0;
  };
  if (crash->is_noticed_only() && !std::ranges::all_of(crash->suspects.all(), is_recorded_here)) {
    // The recorder of the rank that failed tells the cause, if its machine is still there.
    if (!is_recorded_here(0)) return std::vector<std::string>{};
    return std::vector{fmt::format(
        "The ranks recorded here only {}. `stepscope report` on all of the job's traces names the "
        "first to fail.",
        crash->cause == Crash::Cause::timeout ? "timed out waiting for others"
                                              : "lost their connection to another")};
  }
  return std::vector{crash->consequence.empty() ? crash->summary
                                                : crash->summary + ' ' + crash->consequence};
}

}  // namespace stepscope::analyzer
