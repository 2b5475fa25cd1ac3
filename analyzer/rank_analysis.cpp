#include "analyzer/rank_analysis.h"

#include <optional>
#include <utility>

#include "analyzer/evidence/traffic/pipeline_stage.h"
#include "analyzer/link/steps/named_ranges.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/host/machine.h"
#include "analyzer/metrics/host/python_time.h"
#include "analyzer/metrics/host/wall_time.h"
#include "analyzer/metrics/memory/memory_periods.h"
#include "analyzer/metrics/metrics.h"
#include "analyzer/metrics/steps/step_waits.h"
#include "base/parallel.h"

namespace stepscope::analyzer {
namespace {

// All but the charts, the counters and what needs the graph.
RankReport summarize(const LinkedRank& rank, const AnalysisOptions& options) {
  RankReport report{
      .rank = rank.events.rank,
      .step_facts = rank.step_facts,
      .lacks_gpu_records = rank.gpu_unknown.overlap_ns(rank.paced) > 0,
      .warmup_steps = rank.warmup_steps,
      .steady_steps = rank.steps.empty() ? 0 : std::ssize(rank.periods),
      .step_times = step_times(rank),
      .step_costs_ns = costs_of(rank, steps_after_warmup(rank)),
      .step_sources = step_sources(rank),
      .processes = processes_of(rank),
      .compiles = compiled_functions(rank, rank.window, outside_ranges(rank)),
  };
  const std::vector<base::Job> metrics{
      [&] { report.memory = memory_use(rank); },
      [&] { report.owners = time_by_owner(rank); },
      [&] { report.host.python = python_time(rank); },
      [&] { report.typical_step = typical_step(rank); },
      [&] { report.host.machine = machine_figures(rank); },
      [&] { report.host.wall_time = wall_time(rank); },
      [&] { report.host.settings = settings_of(rank); },
      [&] { report.ops = operator_totals(rank); },
      [&] { report.streams = stream_queues(rank); },
      [&] { report.gpu_calls = gpu_call_totals(rank); },
      [&] { report.steps = steps_with_waits(rank); },
      [&] { report.parts = step_parts(rank); },
      [&] { report.explained_steps = explain_steps(rank, options.steps_to_explain); },
      [&] { report.kernels = kernel_totals(rank); },
      [&] { report.devices = device_use(rank); },
  };
  run_together(rank.events.count(), metrics);
  fill_step_peaks(report.memory, report.steps);
  return report;
}

std::vector<ByPart<std::int64_t>> parts_of_detailed_steps(const LinkedRank& rank) {
  std::vector<ByPart<std::int64_t>> all;
  for (std::size_t at = 0; at < rank.steps.size(); ++at) {
    if (!rank.steps[at].has_detail) continue;
    ByPart<std::int64_t>& parts = all.emplace_back();
    for (const Part part : all_parts)
      parts[part] = rank.activity[part].overlap_ns(rank.step_facts[at].paced);
  }
  return all;
}

std::vector<Verdict> check_rules(const Subject& subject) {
  const MissingEvidence missing{subject.rank, subject.figures};
  std::vector<Verdict> verdicts(all_rules().size());
  std::vector<base::Job> checks;
  checks.reserve(verdicts.size());
  for (std::size_t at = 0; at < verdicts.size(); ++at)
    checks.emplace_back([&, at] { verdicts[at] = judge(all_rules()[at], subject, missing); });
  run_together(subject.rank.events.count(), checks);
  return verdicts;
}

// By the rule's place in the table.
std::map<std::size_t, Edit> take_fixes(std::vector<Verdict>& verdicts) {
  std::map<std::size_t, Edit> edits;
  for (std::size_t at = 0; at < verdicts.size(); ++at) {
    auto* diagnosis = std::get_if<Diagnosis>(&verdicts[at]);
    if (!diagnosis || !diagnosis->fix) continue;
    diagnosis->fix->set_lever(all_rules()[at].lever);
    edits.emplace(at, *std::exchange(diagnosis->fix, {}));
  }
  return edits;
}

// The graph is large, so it lives only here, where little else takes memory.
Scenarios replay(const LinkedRank& rank, const std::map<std::size_t, Edit>& fixes,
                 const AnalysisOptions& options, FixOrder& order, RankReport& report) {
  Graph graph = build_graph(rank);
  Scenarios::Shared as_recorded;
  if (ProfilerCost profiler{rank}; profiler.is_known()) {
    as_recorded = std::make_shared<const PackedSkeleton>(reduce(rank, graph, {}));
    graph.profiler = std::move(profiler);
  }
  std::optional<Scenarios> scenarios;
  run_together(rank.events.count(), {[&] { scenarios.emplace(rank, graph, fixes, order); },
                                     [&] {
                                       report.critical_path = critical_path(rank, graph);
                                       report.roofline =
                                           roofline(rank, report.critical_path.total_ns());
                                     }});
  scenarios->as_recorded = std::move(as_recorded);
  for (const WhatIf& what_if : options.what_ifs) {
    const auto [edit, matches] = what_if.apply_to(rank);
    scenarios->what_ifs.push_back(
        std::make_shared<const PackedSkeleton>(reduce(rank, graph, edit)));
    report.answers.push_back({.question = what_if.question(), .matches = matches});
  }
  return *std::move(scenarios);
}

}  // namespace

RankVerdicts::RankVerdicts(std::vector<Verdict> of_each_rule) {
  for (std::size_t rule = 0; rule < of_each_rule.size(); ++rule) {
    if (auto* diagnosis = std::get_if<Diagnosis>(&of_each_rule[rule]))
      diagnoses.emplace(rule, std::move(*diagnosis));
    if (auto* unknown = std::get_if<NotChecked>(&of_each_rule[rule]))
      unchecked.emplace(rule, std::move(*unknown));
  }
}

Diagnosis* RankVerdicts::find(std::size_t rule) {
  const auto found = diagnoses.find(rule);
  return found == diagnoses.end() ? nullptr : &found->second;
}

Verdict RankVerdicts::take(std::size_t rule) {
  if (auto found = diagnoses.extract(rule)) return std::move(found.mapped());
  if (auto found = unchecked.extract(rule)) return std::move(found.mapped());
  return Clean{};
}

RankReport RankAnalysis::take_report() {
  const auto detailed = std::exchange(parts_of_detailed_steps, {});
  report.parts.by_step.resize(report.steps.size());
  auto next = detailed.begin();
  for (std::size_t at = 0; at < report.steps.size(); ++at) {
    if (report.steps[at].has_detail) report.parts.by_step[at] = *next++;
  }
  return std::move(report);
}

RankAnalysis analyze_rank(const LinkedRank& rank, const AnalysisOptions& options, FixOrder& order) {
  RankReport report = summarize(rank, options);
  std::vector<Verdict> verdicts = check_rules({rank, report, options.thresholds});
  Scenarios scenarios = replay(rank, take_fixes(verdicts), options, order, report);
  report.counters = step_counters(rank);  // No rule reads them, and a long run has many.
  RankCalls calls = describe_calls(rank);
  calls.stage = describe_stage(rank);
  return {std::move(report),    RankVerdicts{std::move(verdicts)},
          std::move(calls),     schedule_of(rank),
          std::move(scenarios), parts_of_detailed_steps(rank)};
}

}  // namespace stepscope::analyzer
