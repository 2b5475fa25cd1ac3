// A leak often takes the memory that tensors have given back, and then it is the next operator that
// makes the process larger. Tensors that leak are found by their own events, so growth in an
// operator or in the framework's machinery says nothing of who keeps the memory. The line is one on
// which the process grew outside those or, failing that, the only one that can have made so much.
#include "analyzer/rules/memory/leak_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analyzer/evidence/operators.h"
#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/units.h"
#include "dialects/pytorch/names.h"

namespace stepscope::analyzer {
namespace {

// Of the growth, or of the time.
constexpr double least_share = 0.02;
constexpr double share_of_only_line = 0.9;
constexpr double most_bytes_per_ns = 20;
constexpr std::size_t most_candidates = 3;

std::map<trace::ThreadId, Coverage> time_in_operators(const LinkedRank& rank) {
  std::map<trace::ThreadId, Coverage> by_thread;
  for (const trace::Span& span : rank.events.spans) {
    if (rank.site(span).kind == trace::Kind::op) by_thread[span.thread].add(interval_of(span));
  }
  return by_thread;
}

// Those that hand enough of tensors to NumPy or to Python in each step, with the largest first.
// Such a copy is quick, and the samples may well miss it.
std::vector<std::string> exporting_lines(const LinkedRank& rank, std::int64_t bytes_per_step) {
  constexpr double most_bytes_of_element = 64;  // As an object in a list.
  const Operators operators{rank};
  std::map<std::string, double> elements;
  for (const SpanIndex at : rank.selected_spans()) {
    const trace::Span& span = rank.events.spans[at];
    if (!pytorch::may_export_values(rank.name(span)) || !rank.steady.contains(span.start_ns))
      continue;
    const SpanIndex caller = rank.nesting.parent[at];
    if (caller != no_span && operators.is_operator(caller)) continue;
    elements[rank.place_name(rank.attribution.of(at).place)] +=
        elements_of(operators.first_shape(at));
  }
  const double bytes =
      static_cast<double>(bytes_per_step) * static_cast<double>(rank.periods.size());
  std::vector<std::string> lines;
  for (const auto& [line, count] : elements) {
    if (!line.empty() && count * most_bytes_of_element >= bytes) lines.push_back(line);
  }
  std::ranges::stable_sort(lines, std::greater{}, [&](const auto& line) { return elements[line]; });
  return lines;
}

struct Tallies {
  StackTally growth;
  StackTally own_growth;  // Outside operators and machinery.
  StackTally own_time;    // The same, and under a line of the user's that starts no trainer.
};

Tallies tally(const LinkedRank& rank, const std::set<trace::SourceId>& sources,
              const Interval& time) {
  std::map<trace::ThreadId, Coverage> in_operators = time_in_operators(rank);
  Tallies all{StackTally{rank}, StackTally{rank}, StackTally{rank}};
  std::map<std::pair<StackIndex, bool>, std::int64_t> net_bytes;
  for (const Sample& sample : rank.stacks.samples) {
    const Frame& frame = rank.stacks.frames[sample.stack];
    if (sample.time.overlap_ns(time) == 0 || frame.is_ours ||
        !sources.contains(rank.catalog.threads[sample.thread].source)) {
      continue;
    }
    const bool is_own =
        !frame.is_machinery &&
        (sample.is_folded() || !in_operators[sample.thread].contains(sample.time.start_ns));
    if (sample.growth_bytes != 0) net_bytes[{sample.stack, is_own}] += sample.growth_bytes;
    const bool is_users = frame.users != no_stack && frame.users == frame.owner;
    if (is_own && is_users && sample.state == trace::ThreadState::running)
      all.own_time.add(sample.stack, sample.weight_in(time));
  }
  for (const auto& [key, bytes] : net_bytes) {
    all.growth.add(key.first, bytes);
    if (key.second) all.own_growth.add(key.first, bytes);
  }
  return all;
}

std::string without_folder(const std::string& line) { return line.substr(line.rfind('/') + 1); }

}  // namespace

bool add_leak_line(const LinkedRank& rank, const std::set<trace::SourceId>& sources,
                   const Interval& time, std::int64_t bytes_per_step, Finding& finding) {
  const auto [growth, own_growth, own_time] = tally(rank, sources, time);
  const Culprit most = growth.worst();
  const auto name = [&](const std::string& location, const std::string& words) {
    finding.location = location;
    finding.summary += fmt::format(
        " {} kept by {}.",
        most.location.empty() ? "It may be" : "Operators reuse memory, so it is more likely",
        words);
  };
  if (!most.location.empty()) finding.summary += " It grows most in " + most.describe() + '.';
  if (const Culprit grown = own_growth.worst();
      share_of(grown.weight, growth.total()) >= least_share) {
    if (grown.location != most.location) name(grown.location, grown.describe());
    finding.location = grown.location;
    return false;
  }

  std::vector<std::string> lines;
  if (!rank.steps.empty() && sources.contains(rank.steps.back().source))
    lines = exporting_lines(rank, bytes_per_step);
  if (lines.size() == 1) {
    name(lines[0], without_folder(lines[0]) + ", which hands tensors to NumPy or to Python");
    return false;
  }
  const std::vector<Culprit> busy = own_time.culprits();
  // The other lines must have had too little time to write what leaks.
  const double writing_ns = static_cast<double>(bytes_per_step) *
                            static_cast<double>(rank.steps.size()) / most_bytes_per_ns;
  if (lines.empty() && !busy.empty() &&
      static_cast<double>(own_time.total() - busy[0].weight) <= writing_ns &&
      share_of(busy[0].weight, time.duration_ns()) >= least_share &&
      share_of(busy[0].weight, own_time.total()) >= share_of_only_line) {
    name(busy[0].location, busy[0].describe());
    return false;
  }
  const bool is_of_framework = lines.empty() && !most.location.empty();
  for (const Culprit& each : busy) {
    if (std::ranges::count(lines, each.location) == 0) lines.push_back(each.location);
  }
  if (lines.empty() && most.location.empty()) return false;
  lines.resize(std::min(lines.size(), most_candidates));
  std::ranges::transform(lines, lines.begin(), without_folder);
  finding.summary += " Operators reuse memory, so the line that keeps it cannot be told.";
  if (!lines.empty()) finding.summary += fmt::format(" Look first at {}.", fmt::join(lines, ", "));
  return is_of_framework;
}

}  // namespace stepscope::analyzer
