// A function is compiled again and again, because a guard keeps failing.
#include <algorithm>

#include "analyzer/link/steps/named_ranges.h"
#include "analyzer/rules/compile/compile_savings.h"
#include "analyzer/rules/compile/compile_words.h"
#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

namespace {

// Of one function.
constexpr Threshold most_recompiles{"most-recompiles", 2, true};

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const auto has_too_many = [&](const CompiledFunction& function) {
    return static_cast<double>(function.recompiles) > subject.thresholds[most_recompiles];
  };
  const std::vector<CompileHistory> histories =
      compile_histories(rank, rank.window, has_too_many, outside_ranges(rank));
  if (histories.empty()) return Clean{};

  const auto worst = std::ranges::max_element(histories, {}, [](const CompileHistory& history) {
    return std::pair{history.function.total_ns, history.function.recompiles};
  });
  Finding finding = finding_about_guards(*worst, rank.events.facts.framework);
  finding.title = "A function keeps recompiling";
  finding.summary += likewise_others(histories);
  finding.evidence.emplace_back("functions", std::ssize(histories));

  CompileSavings savings{rank};
  for (const CompileHistory& history : histories) savings.remove_recompiles(history);
  return std::move(savings).complete(std::move(finding)).at(places_of(histories));
}

}  // namespace

Rule recompile_rule() {
  return {.name = "recompile",
          .needs = {Need::recompiles},
          .thresholds = {most_recompiles},
          .check = check,
          .points_at = PointsAt::compiles,
          .compile_actions = {trace::CompileAction::recompile}};
}

}  // namespace stepscope::analyzer
