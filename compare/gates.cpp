#include "compare/gates.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "analyzer/ending/crash.h"
#include "analyzer/hang/hang.h"
#include "analyzer/rules/ranks/hang.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "compare/overheads.h"
#include "compare/timing_gates.h"

namespace stepscope::analyzer {
namespace {

using Figure = std::optional<std::int64_t>;

using trace::EvidenceGap;
using trace::EvidenceKind;
using trace::EvidenceSet;
using trace::HealthCause;

// What a gate rests on, and so which losses of a trace keep it from passing.
struct Basis {
  std::vector<EvidenceSet> evidence{EvidenceKind::steps};
  // A rule has already weighed whether enough GPU records are left to judge by.
  bool bears_some_lost_kernels = false;

  std::optional<EvidenceGap> gap_in(const Health& health) const {
    for (const EvidenceSet each : evidence) {
      if (auto gap = health.gap_in(each)) return gap;
    }
    return std::nullopt;
  }
};

Basis basis_of(std::string_view rule) {
  Basis basis{.bears_some_lost_kernels = true};
  for (const Need need : find_rule(rule)->needs) basis.evidence.push_back(evidence_for(need));
  return basis;
}

// The host's memory counts only where there is no other.
Figure peak_memory_of(const Report& run) {
  Figure highest;
  for (const RankReport& rank : run.ranks) {
    std::optional<std::pair<bool, std::int64_t>> own;
    for (const MemoryUse& use : rank.memory) {
      const bool is_host = use.device == "cpu";
      if (!is_host || rank.devices.empty())
        own = std::max(own, std::optional{std::pair{!is_host, use.peak.total_bytes}});
    }
    if (!own) return std::nullopt;
    highest = std::max(highest, Figure{own->second});
  }
  return highest;
}

Figure recompiles_of(const Report& run) {
  const bool is_seen = std::ranges::any_of(run.rules, [](const RuleStatus& status) {
    const Rule* rule = find_rule(status.rule);
    return rule && std::ranges::count(rule->needs, Need::recompiles) > 0 &&
           status.status != Status::not_checked;
  });
  return is_seen || run.totals.recompiles > 0 ? Figure{run.totals.recompiles} : std::nullopt;
}

template <Figure TypicalStep::* Count>
Figure most_in_a_step(const Report& run) {
  Figure most;
  for (const RankReport& rank : run.ranks) {
    if (!(rank.typical_step.*Count)) return std::nullopt;
    most = std::max(most, rank.typical_step.*Count);
  }
  return most;
}

struct ExactGate {
  std::string_view name;
  std::optional<Limit> Budget::* limit;
  Figure (*measure)(const Report&);
  std::string (*format)(std::int64_t);
  EvidenceSet evidence;
  std::string_view subject;
  std::string_view events;
};

constexpr auto exact_gates = std::to_array<ExactGate>({
    {"peak-memory", &Budget::peak_memory, peak_memory_of, format_bytes, EvidenceKind::memory,
     "Peak memory", "memory events"},
    {"recompiles", &Budget::recompiles, recompiles_of, format_count, EvidenceKind::compiles,
     "The number of recompiles", "compile events"},
    {"kernels", &Budget::kernels, most_in_a_step<&TypicalStep::kernels>, format_count,
     EvidenceKind::kernels, "The number of kernels in a step", "steps with GPU work"},
    {"allocations", &Budget::allocations, most_in_a_step<&TypicalStep::allocations>, format_count,
     EvidenceKind::memory, "The number of allocations in a step", "steps with memory events"},
});

Gate check_exactly(const ExactGate& exact, const Limit& limit, std::span<const Report> baselines,
                   const Report& run) {
  Gate gate{.name = std::string{exact.name}};
  const Figure figure = exact.measure(run);
  Figure base;
  for (const Report& each : baselines) base = std::max(base, exact.measure(each));
  if (!figure || (limit.is_growth && !base)) {
    gate.message = fmt::format("The {}, or a rank of it, has no {}. Record it with them.",
                               figure ? "baseline" : "run", exact.events);
    return gate;
  }
  // The small addition keeps 5% over 100 from being 104.999.
  const double allowed = limit.is_growth
                             ? static_cast<double>(base.value_or(0)) * (1 + limit.amount) + 1e-6
                             : limit.amount;
  const auto most = static_cast<std::int64_t>(std::min(allowed, 1e18));
  // Rounded sizes may look the same.
  const std::string excess =
      *figure > most ? fmt::format(", {} too high", exact.format(*figure - most)) : "";
  gate.outcome = *figure > most ? Outcome::failed : Outcome::passed;
  gate.message = fmt::format(
      "{} is {}{}; the limit is {}{}.", exact.subject, exact.format(*figure), excess,
      exact.format(most),
      limit.is_growth ? fmt::format(", {:g}% over the highest baseline", 100 * limit.amount) : "");
  return gate;
}

const Accepted* acceptance_of(const Budget& budget, std::string_view rule,
                              std::string_view location) {
  const auto found = std::ranges::find_if(budget.accepted, [&](const Accepted& each) {
    return each.rule == rule && location.find(each.location) != std::string_view::npos;
  });
  return found == budget.accepted.end() ? nullptr : &*found;
}

Gate accept(const Accepted& accepted) {
  return {accepted.rule, Outcome::passed,
          accepted.reason.empty() ? "Accepted." : "Accepted: " + accepted.reason};
}

// A finding names only its worst place. If that is accepted, the others may still make one.
Gate check_finding(const Finding& finding, const Budget& budget) {
  const auto fail_at = [&](const std::string& location) {
    return Gate{finding.rule, Outcome::failed, fmt::format("{}. {}", finding.title, finding.fix),
                location};
  };
  const Accepted* accepted = acceptance_of(budget, finding.rule, finding.location);
  if (accepted == nullptr) return fail_at(finding.location);
  if (finding.places.empty()) {
    return {finding.rule, Outcome::undecided,
            "Its worst place is accepted, and the saved report lists no others. Check its trace."};
  }
  std::vector<Place> rest = finding.places;
  std::erase_if(rest, [&](const Place& each) {
    return acceptance_of(budget, finding.rule, each.location) != nullptr;
  });
  double weight = 0;
  for (const Place& place : rest) weight += place.weight;
  if (weight < 1) return accept(*accepted);
  Gate gate = fail_at(std::ranges::max(rest, {}, &Place::weight).location);
  gate.message += fmt::format(" It is accepted at {}, but is also found {}.", finding.location,
                              gate.location.empty() ? "where no line is known" : "here");
  return gate;
}

Gate check_rule(const std::string& rule, const Budget& budget, const Report& run) {
  if (const Accepted* anywhere = acceptance_of(budget, rule, "")) return accept(*anywhere);
  std::vector<Gate> by_rank;
  for (const Finding& finding : run.findings) {
    if (finding.rule == rule) by_rank.push_back(check_finding(finding, budget));
  }
  if (!by_rank.empty()) return std::ranges::max(by_rank, {}, &Gate::outcome);
  const auto status = std::ranges::find(run.rules, rule, &RuleStatus::rule);
  if (status == run.rules.end())
    return {rule, Outcome::undecided, "The saved report is older than this rule. Check its trace."};
  if (status->status == Status::clean) return {rule, Outcome::passed, "Clean."};
  return {rule, Outcome::undecided, fmt::format("Not checked: {}.", status->how_to_check)};
}

void leave_undecided(Gate& gate, std::string_view why) {
  gate.outcome = Outcome::undecided;
  gate.message += fmt::format(" {}", why);
}

// What a pass does not cover, though nothing was lost that the user meant to record.
void add_scope(Gate& gate, const Health& health, const Basis& basis) {
  const trace::ReadCoverage& coverage = health.coverage;
  const bool needs_detail = std::ranges::any_of(basis.evidence, [](EvidenceSet each) {
    return each.overlaps({EvidenceKind::operators, EvidenceKind::kernels, EvidenceKind::memory});
  });
  if (needs_detail && coverage.steps_with_detail < coverage.steps) {
    gate.message +=
        fmt::format(" Only {} of {} have detail.", format_count(coverage.steps_with_detail),
                    format_count(coverage.steps, "step"));
  }
  if (const auto gap = Health{.coverage = coverage}.gap_in(EvidenceKind::ranks))
    gate.message += fmt::format(" Note that {}.", gap->why);
}

// What was seen can fail a gate, but only whole evidence can pass it.
Gate unless_lost(Gate gate, const Report& run, const Basis& basis) {
  if (gate.outcome != Outcome::passed) return gate;
  Health unbearable = run.health;
  std::erase_if(unbearable.issues, [&](const trace::HealthIssue& issue) {
    return basis.bears_some_lost_kernels && (issue.cause == HealthCause::kernels_missing ||
                                             issue.cause == HealthCause::unusable_times);
  });
  if (const auto gap = basis.gap_in(unbearable)) {
    leave_undecided(
        gate, gap->kind == EvidenceGap::Kind::unread
                  ? fmt::format("But this report is of a sample ({}). Check its trace.", gap->why)
                  : fmt::format("But the trace is not whole ({}). Record it again.", gap->why));
    return gate;
  }
  if (const auto gap = basis.gap_in(run.health))
    gate.message += fmt::format(" Note that {}.", gap->why);
  add_scope(gate, run.health, basis);
  return gate;
}

// One that was killed from outside has lost evidence, but may have done nothing wrong.
std::optional<Gate> check_ending(const Report& run) {
  for (const trace::HealthIssue& issue : run.health.issues) {
    if (issue.cause == HealthCause::exited_with_error || issue.cause == HealthCause::crashed ||
        issue.cause == HealthCause::aborted) {
      return Gate{"job", Outcome::failed,
                  run.crash ? "The job did not succeed. " + run.crash->summary
                            : fmt::format("The job did not succeed: {}.", issue.message)};
    }
  }
  if (run.crash) return Gate{"job", Outcome::undecided, run.crash->summary};
  return std::nullopt;
}

// Whatever the budget is about, a job that never ends is not within it.
bool must_check_hang(const Budget& budget, const Report& run) {
  return std::ranges::count(budget.fail_on, hang_rule_name) == 0 &&
         std::ranges::count(run.findings, hang_rule_name, &Finding::rule) > 0;
}

// The host's own times say nothing of a GPU that it runs ahead of. A saved report has no steps, and
// its facts count a step whose end on the GPU is known as whole.
bool has_only_host_times(const RankReport& rank) {
  std::size_t count = 0;
  for (std::size_t at = 0; at < rank.step_facts.size(); ++at) {
    count += rank.step_facts[at].detail == StepDetail::no_gpu_records &&
             (at >= rank.steps.size() || rank.steps[at].gpu_done_ns == trace::absent);
  }
  return 2 * count > rank.step_facts.size();
}

Gate unless_unpaced(Gate gate, const Report& run) {
  if (gate.outcome == Outcome::passed && std::ranges::any_of(run.ranks, has_only_host_times))
    leave_undecided(
        gate, "But these are the host's times: the trace does not show when the GPU was done.");
  return gate;
}

Gate unless_unlike(Gate gate, const Basis& basis, const Budget& budget,
                   std::span<const Report> baselines, const Report& run,
                   const Comparison& comparison) {
  std::vector<std::string> mismatches = comparison.mismatches;
  // An overhead changes only times.
  if (gate.name != "slowdown") {
    for (const Report& baseline : baselines)
      std::erase(mismatches, overhead_mismatch(baseline, run));
  }
  if (!mismatches.empty() && !budget.compares_anyway) {
    leave_undecided(
        gate,
        fmt::format(
            "But the runs are not comparable: {}. Record a new baseline, or pass --compare-anyway.",
            fmt::join(mismatches, "; ")));
    return gate;
  }
  for (const Report& baseline : baselines) {
    const auto gap = basis.gap_in(baseline.health);
    if (!gap || gap->kind != EvidenceGap::Kind::lost) continue;
    leave_undecided(gate,
                    fmt::format("But the baseline is not whole ({}). Record it again.", gap->why));
    return gate;
  }
  if (std::ranges::any_of(
          baselines, [&](const Report& each) { return basis.gap_in(each.health).has_value(); }))
    gate.message += " The baseline's figure is from a sample of its steps.";
  return gate;
}

}  // namespace

bool Budget::is_empty() const {
  return !slowdown && !step_ns && fail_on.empty() &&
         std::ranges::none_of(exact_gates, [this](const ExactGate& gate) {
           return (this->*gate.limit).has_value();
         });
}

bool Budget::needs_baseline() const {
  return slowdown || std::ranges::any_of(exact_gates, [this](const ExactGate& gate) {
           return (this->*gate.limit).value_or(Limit{}).is_growth;
         });
}

Outcome Check::outcome() const {
  return gates.empty() ? Outcome::undecided : std::ranges::max(gates, {}, &Gate::outcome).outcome;
}

Check check_run(const Budget& budget, std::span<const Report> baselines, const Report& run) {
  const Comparison comparison = baselines.empty() ? Comparison{} : compare_runs(baselines, run);
  Check check;
  const auto add = [&](Gate gate, const Basis& basis, bool is_relative = false) {
    gate = unless_lost(std::move(gate), run, basis);
    check.gates.push_back(
        is_relative ? unless_unlike(std::move(gate), basis, budget, baselines, run, comparison)
                    : std::move(gate));
  };
  if (must_check_hang(budget, run))
    check.gates.push_back(check_rule(std::string{hang_rule_name}, budget, run));
  if (const std::optional<Gate> ending = check_ending(run)) check.gates.push_back(*ending);
  if (budget.slowdown)
    add(unless_unpaced(check_slowdown(comparison, *budget.slowdown), run), Basis{}, true);
  if (budget.step_ns) add(unless_unpaced(check_step_time(run, *budget.step_ns), run), Basis{});
  for (const ExactGate& exact : exact_gates) {
    if (const std::optional<Limit>& limit = budget.*exact.limit)
      add(check_exactly(exact, *limit, baselines, run),
          Basis{{EvidenceKind::steps, exact.evidence}}, limit->is_growth);
  }
  for (const std::string& rule : budget.fail_on) add(check_rule(rule, budget, run), basis_of(rule));
  if (!baselines.empty()) check.comparison = comparison;
  return check;
}

}  // namespace stepscope::analyzer
