#include "analyzer/ranks/shift.h"

namespace stepscope::analyzer {

void shift_times(RankReport& rank, std::int64_t by_ns) {
  const auto shift = [by_ns](Interval& time) {
    time = {time.start_ns + by_ns, time.end_ns + by_ns};
  };
  for (trace::Step& step : rank.steps) step.start_ns += by_ns;
  for (StepFacts& step : rank.step_facts) shift(step.paced);
  for (MemoryUse& use : rank.memory) {
    use.peak.time_ns += by_ns;
    if (use.out_of_memory) use.out_of_memory->level.time_ns += by_ns;
    for (MemoryPeriod& period : use.periods) {
      shift(period.time);
      period.end.time_ns += by_ns;
    }
    for (MemorySample& sample : use.curve) sample.time_ns += by_ns;
  }
  for (MachineCurve& curve : rank.machine_curves) {
    curve.end_ns += by_ns;
    for (MachineCurve::Point& point : curve.points) point.time_ns += by_ns;
  }
  shift(rank.timeline.time);
  for (Lane& lane : rank.timeline.lanes) {
    for (Bar& bar : lane.bars) shift(bar.time);
  }
}

}  // namespace stepscope::analyzer
