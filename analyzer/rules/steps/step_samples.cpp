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

UsualLines::UsualLines(const LinkedRank& rank, std::span<const trace::Step> usual)
    : rank_{rank}, thread_{script_thread(rank)} {
  for (const Culprit& line : lines_of(usual)) usual_ns_[line.own_location] = line.weight;
}

std::vector<Culprit> UsualLines::lines_of(std::span<const trace::Step> steps) const {
  if (!thread_ || steps.empty()) return {};
  // Readings of a thread that sleeps are merged into rows of about a second.
  constexpr std::int64_t longest_row_ns = 2'000'000'000;
  Coverage time;
  for (const trace::Step& step : steps) time.add(interval_of(step));
  StackTally tally{rank_};
  for (const Sample& sample :
       rank_.stacks.samples_in({steps.front().start_ns - longest_row_ns, steps.back().end_ns()})) {
    if (sample.thread != thread_ || sample.state == trace::ThreadState::waiting_for_core ||
        sample.is_collecting || sample.is_folded() ||
        rank_.stacks.frames[sample.stack].is_machinery) {
      continue;
    }
    tally.add(sample.stack, weight_read_in(sample, time));
  }
  std::vector<Culprit> lines = tally.culprits();
  for (Culprit& line : lines) line.weight /= std::ssize(steps);
  return lines;
}

Culprit UsualLines::greatest_excess(std::span<const trace::Step> steps) const {
  Culprit greatest;
  for (Culprit& line : lines_of(steps)) {
    const auto usual = usual_ns_.find(line.own_location);
    if (usual != usual_ns_.end()) line.weight -= usual->second;
    if (line.weight > greatest.weight) greatest = std::move(line);
  }
  return greatest;
}

}  // namespace stepscope::analyzer
