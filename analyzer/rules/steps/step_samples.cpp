#include "analyzer/rules/steps/step_samples.h"

#include <algorithm>

#include "analyzer/link/host/loop_samples.h"

namespace stepscope::analyzer {

std::int64_t paused_ns(const LinkedRank& rank, const trace::Step& step) {
  const auto of = [&](std::int64_t summary_ns, const Pauses& pauses) {
    return std::max(summary_ns, pauses.time.overlap_ns(interval_of(step)));
  };
  return std::min(of(step.garbage_collection_ns, rank.pauses.collections) +
                      of(step.checkpoint_ns, rank.pauses.checkpoints) +
                      of(step.evaluation_ns, rank.pauses.evaluations),
                  step.duration_ns);
}

UsualLines::UsualLines(const LinkedRank& rank, const StepSet& usual)
    : rank_{rank}, thread_{script_thread(rank)} {
  for (const Culprit& line : lines_of(usual)) usual_ns_[line.own_location] = line.weight;
}

std::vector<Culprit> UsualLines::lines_of(const StepSet& steps) const {
  if (!thread_ || steps.time.parts().empty()) return {};
  // Readings of a thread that sleeps are merged into rows of about a second.
  constexpr std::int64_t longest_row_ns = 2'000'000'000;
  const std::span<const Interval> parts = steps.time.parts();
  StackTally tally{rank_};
  for (const Sample& sample :
       rank_.stacks.samples_in({parts.front().start_ns - longest_row_ns, parts.back().end_ns})) {
    if (sample.thread != thread_ || sample.state == trace::ThreadState::waiting_for_core ||
        sample.is_collecting || sample.is_folded() ||
        rank_.stacks.frames[sample.stack].is_machinery) {
      continue;
    }
    tally.add(sample.stack, weight_read_in(sample, steps.time));
  }
  std::vector<Culprit> lines = tally.culprits();
  for (Culprit& line : lines) line.weight /= steps.count;
  return lines;
}

Culprit UsualLines::greatest_excess(const StepSet& steps) const {
  Culprit greatest;
  for (Culprit& line : lines_of(steps)) {
    const auto usual = usual_ns_.find(line.own_location);
    if (usual != usual_ns_.end()) line.weight -= usual->second;
    if (line.weight > greatest.weight) greatest = std::move(line);
  }
  return greatest;
}

}  // namespace stepscope::analyzer
