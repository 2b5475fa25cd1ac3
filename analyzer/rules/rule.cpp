#include "analyzer/rules/rule.h"

#include <algorithm>
#include <array>

#include "analyzer/hang/standing.h"
#include "analyzer/rules/ranks/hang.h"

namespace stepscope::analyzer {
namespace {

const Lack* first_lack(const Rule& rule, const MissingEvidence& missing, Lack::Extent extent) {
  // A rule that names both judges what does the arithmetic: a GPU's kernels or a CPU's operators.
  std::optional<Need> waived;
  if (std::ranges::count(rule.needs, Need::kernels) > 0 &&
      std::ranges::count(rule.needs, Need::operators) > 0) {
    const bool is_on_cpu = missing[Need::kernels].extent == Lack::Extent::nothing_to_see;
    waived = is_on_cpu ? Need::kernels : Need::operators;
  }
  for (const Need need : rule.needs) {
    if (need != waived && missing[need].extent == extent) return &missing[need];
  }
  return nullptr;
}

void withdraw_promise(Diagnosis& diagnosis, const LinkedRank& rank,
                      const MissingEvidence& missing) {
  if (!diagnosis.fix) return;
  // With nothing to replay, a fix would seem to give nothing.
  if (rank.periods.empty()) {
    diagnosis.fix.reset();
  } else if (missing[Need::gpu_idle_time].extent == Lack::Extent::all) {
    // The replay would take the host's waits for the GPU for work of its own.
    diagnosis.fix.reset();
    Finding& finding = diagnosis.finding;
    finding.saving_ns = finding.saving_ns_per_step = finding.saving_alone_ns_per_step =
        std::nullopt;
    finding.assumption = "What the fix saves depends on GPU work that the trace lacks.";
  }
}

}  // namespace

Verdict judge(const Rule& rule, const Subject& subject, const MissingEvidence& missing) {
  using Extent = Lack::Extent;
  if (rule.name != hang_rule_name &&
      has_only_flight_records(subject.rank.catalog, subject.rank.events.sources)) {
    return NotChecked{std::string{only_a_flight_record}};
  }
  // Without detail it is not even known whether the rule applies.
  if (subject.rank.periods.empty() && std::ranges::count(rule.needs, Need::detail) > 0)
    return NotChecked{missing[Need::detail].remedy};
  if (first_lack(rule, missing, Extent::nothing_to_see)) return Clean{};
  if (rule.applies && !rule.applies(subject.rank)) return Clean{};
  if (const Lack* lack = first_lack(rule, missing, Extent::all)) return NotChecked{lack->remedy};

  Verdict verdict = rule.check ? rule.check(subject) : Clean{};
  if (auto* diagnosis = std::get_if<Diagnosis>(&verdict))
    withdraw_promise(*diagnosis, subject.rank, missing);
  const Lack* lack = first_lack(rule, missing, Extent::part);
  return lack && std::holds_alternative<Clean>(verdict) ? NotChecked{lack->remedy}
                                                        : std::move(verdict);
}

std::span<const Rule> all_rules() {
#define STEPSCOPE_DESCRIBE_RULE(describe) describe(),
  static const std::array rules{STEPSCOPE_RULES(STEPSCOPE_DESCRIBE_RULE)};
#undef STEPSCOPE_DESCRIBE_RULE
  return rules;
}

const Rule* find_rule(std::string_view name) {
  const auto found = std::ranges::find(all_rules(), name, &Rule::name);
  return found == all_rules().end() ? nullptr : &*found;
}

}  // namespace stepscope::analyzer
