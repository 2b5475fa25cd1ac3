#include "analyzer/hang/hang.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyzer/hang/standing.h"
#include "analyzer/hang/words.h"
#include "analyzer/rules/ranks/hang.h"
#include "analyzer/rules/rule.h"
#include "trace/model/standstill.h"

namespace stepscope::analyzer {
namespace {

Verdict check(const Subject& subject) {
  const auto& [catalog, sources] = std::tie(subject.rank.catalog, subject.rank.events.sources);
  const auto is_whole = [&](trace::SourceId id) {
    return trace::read_standstill(catalog.sources[id]).has_value();
  };
  if (!has_only_flight_records(catalog, sources) || std::ranges::any_of(sources, is_whole))
    return Clean{};
  return NotChecked{"a flight record is cut off or damaged; dump it again"};
}

JobVerdict check_job(const JobSubject& subject) {
  const Hang* hang = subject.figures.hang.get();
  if (hang == nullptr) return {};
  HangWords words = words_for(*hang);
  Finding finding{.title = std::move(words.title),
                  .summary = fmt::to_string(fmt::join(words.sentences, " ")),
                  .location = std::move(words.location),
                  .fix = std::move(words.fix),
                  .evidence = {{"kind", std::string{trace::name_of(hang->kind)}},
                               {"suspect_ranks", hang->suspects.text()},
                               {"waiting_ranks", hang->waiting.text()}},
                  .observed_ns = hang->duration_ns,
                  .stops_the_job = true};
  if (hang->collective) finding.evidence.emplace_back("collective", hang->collective->call.name);
  const std::vector<RankReport>& ranks = subject.figures.ranks;
  const auto named =
      std::ranges::find(ranks, words.rank.value_or(trace::absent), &RankReport::rank);
  return {.verdict = Diagnosis{std::move(finding)},
          .worst = named == ranks.end() ? 0 : static_cast<std::size_t>(named - ranks.begin())};
}

}  // namespace

Rule hang_rule() { return {.name = hang_rule_name, .check = check, .check_job = check_job}; }

}  // namespace stepscope::analyzer
