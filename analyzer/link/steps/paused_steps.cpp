#include "analyzer/link/steps/paused_steps.h"

#include <algorithm>

#include "analyzer/link/steps/step_passes.h"

namespace stepscope::analyzer {
namespace {

using trace::Step;

std::int64_t total_ns(PauseKind kind, const Step& step) {
  return std::clamp<std::int64_t>(step.*kind.total_ns, 0, step.duration_ns);
}

}  // namespace

void fill_in_pauses(const LinkedRank& rank, std::span<Step> run) {
  for (const PauseKind kind : {collecting, saving, evaluating}) {
    const Coverage& time = (rank.pauses.*kind.pauses).time;
    if (time.parts().empty()) continue;
    const auto is_known = [&](const Step& step) { return step.*kind.total_ns != trace::absent; };
    const bool has_totals = std::ranges::any_of(run, is_known);
    for (Step& step : run) {
      if (is_known(step)) continue;
      const std::int64_t ns = time.overlap_ns(interval_of(step));
      if (ns > 0 || (step.has_detail && !has_totals)) step.*kind.total_ns = ns;
    }
  }
}

std::int64_t set_aside_ns(const Step& step) {
  return std::min(total_ns(saving, step) + total_ns(evaluating, step), step.duration_ns);
}

std::int64_t lost_by_summary_ns(PauseKind kind, const Step& step, const StepFacts& facts) {
  const std::int64_t queued_ns = facts.paced.start_ns - step.start_ns;
  return std::clamp<std::int64_t>(total_ns(kind, step) - queued_ns, 0, facts.cost_ns());
}

std::int64_t lost_ns(const LinkedRank& rank, const Interval& pause) {
  return std::max<std::int64_t>(
      pause.duration_ns() - backlog_ns(rank, pause.start_ns) + backlog_ns(rank, pause.end_ns), 0);
}

std::int64_t lost_ns(const LinkedRank& rank, PauseKind kind, const Step& step) {
  if (total_ns(kind, step) == 0) return 0;
  const StepFacts& facts = rank.facts_of(step);
  if (facts.detail != StepDetail::whole || !rank.has_gpu_work())
    return lost_by_summary_ns(kind, step, facts);
  std::int64_t ns = 0;
  for (const Interval& part : (rank.pauses.*kind.pauses).time.parts_in(interval_of(step)))
    ns += lost_ns(rank,
                  {std::max(part.start_ns, step.start_ns), std::min(part.end_ns, step.end_ns())});
  return std::min(ns, facts.cost_ns());
}

}  // namespace stepscope::analyzer
