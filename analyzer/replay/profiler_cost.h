// How much of the loop's time is the profiler's own, and would not be there without it.
//
// Each recorded operator, range, frame and allocation costs a fixed time, which was measured. A
// recording that has steps with and without detail corrects that for its machine. The cost is
// spread over the stretch between every few events, and never takes all of one. So it grows more
// slowly than time does, and no delay from which it is taken becomes negative.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

class ProfilerCost {
 public:
  ProfilerCost() = default;
  explicit ProfilerCost(const LinkedRank& rank);

  // Not so for a tool whose cost was never measured, or for a handful of events.
  bool is_known() const { return !knots_.empty(); }
  double before(std::int64_t time_ns) const;
  double in(const Interval& time) const { return before(time.end_ns) - before(time.start_ns); }

 private:
  struct Knot {
    std::int64_t time_ns;
    double before_ns;
  };

  void spread(const LinkedRank& rank, double factor);

  std::vector<Knot> knots_;
};

// What a traced call of a Python function costs on the machine that it was measured on. Only the
// part of it that a trace proves is in a ProfilerCost, so the rest is a doubt about a saving.
constexpr double traced_frame_ns = 330;

}  // namespace stepscope::analyzer
