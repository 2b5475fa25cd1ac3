// What the summaries and the samples say of steps, with or without their detail.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "analyzer/metrics/host/stack_tally.h"

namespace stepscope::analyzer {

// Its time in collections, checkpoints and evaluation, which have rules of their own.
std::int64_t paused_ns(const LinkedRank& rank, const trace::Step& step);

// Some steps, which need not follow each other.
struct StepSet {
  StepSet() = default;
  explicit StepSet(const auto& steps) {
    for (const trace::Step& step : steps) add(step);
  }
  // In order.
  void add(const trace::Step& step) {
    time.add(interval_of(step));
    ++count;
  }

  Coverage time;
  std::int64_t count = 0;
};

// The time that each line takes in some usual steps.
class UsualLines {
 public:
  UsualLines(const LinkedRank& rank, const StepSet& usual);

  // The line that those steps spend the most more on, with that excess for each step as its weight.
  // Waiting for a core, and the framework's own work, are no line's doing.
  Culprit greatest_excess(const StepSet& steps) const;

 private:
  std::vector<Culprit> lines_of(const StepSet& steps) const;

  const LinkedRank& rank_;
  std::optional<trace::ThreadId> thread_;
  std::map<std::string, std::int64_t> usual_ns_;
};

}  // namespace stepscope::analyzer
