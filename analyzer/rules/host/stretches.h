// The long stretches of the steady steps in which the loop began and ended nothing, with the
// samples that fell into them.
//
// Spans give each stretch's time exactly, but not what ran in it; samples give that, but are few.
// So stretches at the same place of the step form a group, and the group's samples only say how its
// time divides. An error of sampling then grows with a group and not with the step, and a fix is
// replayed where the time was spent, which decides whether a GPU's queue hides it.
#pragma once

#include <vector>

#include "analyzer/link/host/loop_walk.h"
#include "analyzer/replay/edit.h"

namespace stepscope::analyzer {

// Code that runs for less between two operators is what it costs to call them.
constexpr std::int64_t shortest_stretch_ns = 100'000;

struct StretchGroup {
  struct Reading {
    const Sample* sample;
    std::int64_t weight_ns;
  };

  // What a weight of its readings stands for.
  std::int64_t time_of(std::int64_t weight_ns) const;
  // Takes that much out of its stretches, from each alike.
  void shorten(std::int64_t by_ns, Edit& edit) const;

  Stretch longest;
  bool is_long = false;  // Each of its stretches takes a millisecond or more.
  std::vector<Interval> times;
  std::int64_t total_ns = 0;
  std::int64_t exposed_ns = 0;  // The part of that in which no GPU worked.
  std::vector<Reading> readings;
  std::int64_t read_ns = 0;
};

// Without the loop's waits, and without what other rules judge: the loader, compiles, collections,
// checkpoints and evaluation.
std::vector<StretchGroup> find_stretches(const LinkedRank& rank);

}  // namespace stepscope::analyzer
