// An aid to debugging was left on. The settings tell of it, or else the events that it leaves.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/evidence/wording.h"
#include "analyzer/link/gpu/gpu_presence.h"
#include "analyzer/link/host/process.h"
#include "analyzer/rules/host/debug_costs.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/pytorch/pauses.h"

namespace stepscope::analyzer {
namespace {

// Of step time, where the trace tells what the aid costs.
constexpr Threshold least_share{"debug-mode-share", 0.02};

// Of the time in Python. A tracer costs more in a loop of small calls, and less in long ones.
constexpr double tracers_part = 0.5;

struct Aid {
  std::string name;
  std::string effect;
  std::string fix;
  std::string location;
  std::optional<DebugCost> cost;  // None if the trace cannot tell.
  std::string_view assumption = "Assumes that the rest of the step takes as long as now.";
};

using Setting = std::optional<trace::ProcessSetting>;

std::vector<Aid> aids_in_use(const LinkedRank& rank) {
  const trace::ProcessFacts process = loop_process(rank);
  const bool has_detail = !rank.periods.empty();
  const bool has_gpu = rank.has_gpu_work() || (!has_detail && may_use_gpu(rank));
  std::vector<Aid> aids;
  const auto add = [&](const Setting& setting, bool is_on, Aid aid) {
    if (!is_on && !(aid.cost && aid.cost->is_shown)) return;
    if (setting) aid.location = setting->location;
    if (!has_detail) aid.cost.reset();
    aids.push_back(std::move(aid));
  };
  // Set after CUDA has started, the variable does nothing. So the launches decide, if there are
  // any.
  DebugCost blocking = cost_of_blocking_launches(rank);
  const bool blocks = process.launch_blocking && has_gpu && (!has_detail || blocking.ns > 0);
  add(process.launch_blocking, blocks,
      {.name = std::string{pytorch::launch_blocking_variable},
       .effect = "Each launch lasts until its kernel ends, so the host and the GPU take turns",
       .fix = "Unset CUDA_LAUNCH_BLOCKING, or whatever else makes launches wait for their kernels.",
       .cost = std::move(blocking)});
  if (process.anomaly_mode || !process.watched.settings) {
    add(process.anomaly_mode, process.anomaly_mode.has_value(),
        {.name = "Anomaly detection",
         .effect = "Each operator saves a traceback, and each gradient is tested for NaN",
         .fix = "Remove set_detect_anomaly(True), `with detect_anomaly()` or a trainer's "
                "detect_anomaly=True.",
         .cost = cost_of_anomaly_mode(rank)});
  }
  if (process.uncached_allocator && has_gpu) {
    add(process.uncached_allocator, true,
        {.name = process.uncached_allocator->name,
         .effect = "Each tensor is allocated and freed through the driver",
         .fix = fmt::format("Unset {}.", process.uncached_allocator->name),
         .cost = cost_of_uncached_allocator(rank)});
  }
  if (process.checked_collectives && may_communicate(rank)) {
    add(process.checked_collectives, true,
        {.name = process.checked_collectives->name + "=DETAIL",
         .effect = "Before each collective, the ranks meet and compare its arguments",
         .fix = fmt::format("Unset {}.", process.checked_collectives->name)});
  }
  if (process.tracer) {
    add(process.tracer, true,
        {.name = "Tracing by " + process.tracer->value,
         .effect = "It is called for the lines, calls or allocations of all Python code",
         .fix = fmt::format("Train without {}.", process.tracer->value),
         .cost = cost_of_tracer(rank, tracers_part),
         .assumption =
             "Assumes that Python code then runs twice as fast, which is a rough guess."});
  }
  return aids;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  std::vector<Aid> aids = aids_in_use(rank);
  std::erase_if(aids, [&](const Aid& aid) {
    return aid.cost &&
           share_of(aid.cost->ns, rank.steady.total_ns()) < subject.thresholds[least_share];
  });
  if (aids.empty()) return Clean{};
  std::ranges::stable_sort(aids, std::ranges::greater{},
                           [](const Aid& aid) { return aid.cost ? aid.cost->ns : 0; });

  const Aid& worst = aids.front();
  Diagnosis diagnosis{{.title = worst.name + " is on",
                       .summary = worst.effect,
                       .location = worst.location,
                       .evidence = {{"setting", worst.name}}}};
  Finding& finding = diagnosis.finding;
  if (worst.cost) {
    finding.summary += ": " + per_step(rank, worst.cost->ns, format_duration);
    finding.assumption = worst.assumption;
    diagnosis.fix.emplace();
  }
  for (const Aid& aid : aids) {
    if (&aid != &worst) finding.summary += fmt::format(". {} is on too", aid.name);
    finding.fix += (finding.fix.empty() ? "" : " ") + aid.fix;
    if (!aid.cost || !diagnosis.fix) continue;
    diagnosis.fix->add(aid.cost->edit);
    finding.observed_ns = finding.observed_ns.value_or(0) + aid.cost->ns;
  }
  return diagnosis;
}

}  // namespace

Rule debug_mode_rule() {
  return {
      .name = "debug-mode", .needs = {Need::settings}, .thresholds = {least_share}, .check = check};
}

}  // namespace stepscope::analyzer
