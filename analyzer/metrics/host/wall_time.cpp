#include "analyzer/metrics/host/wall_time.h"

#include <algorithm>

#include "analyzer/link/host/process.h"
#include "analyzer/link/passes.h"
#include "analyzer/link/steps/paused_steps.h"

namespace stepscope::analyzer {
namespace {

Interval run_of(const LinkedRank& rank) {
  if (rank.window != StepTable{}.window) return rank.window;
  const Interval seen = extent_of(rank.events);
  const auto life = loop_process(rank).life;
  if (!life) return seen;
  if (rank.events.steps.empty()) return {seen.start_ns, seen.start_ns + life->duration_ns};
  // The file of one window of steps knows the process, but holds only a part of its life.
  const trace::Step& first = rank.events.steps.front();
  if (first.number != 0 || !life->before_steps_ns) return seen;
  const std::int64_t start_ns = first.start_ns - *life->before_steps_ns;
  return {start_ns, std::max(start_ns + life->duration_ns, rank.events.steps.back().end_ns())};
}

// Hands out one stretch of time. Each claim gets at most what is left, so the parts add up.
class Division {
 public:
  Division(const LinkedRank& rank, WallTime& time) : rank_{rank}, time_{time} {}

  void add_step(const trace::Step& step, const Interval& cost) {
    left_ns_ = cost.duration_ns();
    claim(time_.checkpoint_ns, lost_ns(rank_, saving, step));
    claim(time_.evaluation_ns, lost_ns(rank_, evaluating, step));
    claim(time_.compile_ns, step.has_detail ? compiling_ns(cost) : step.compile_ns);
    time_.training_ns += left_ns_;
  }

  void add_gap(const Interval& gap, std::int64_t& rest_ns) {
    if (gap.duration_ns() <= 0) return;
    left_ns_ = gap.duration_ns();
    claim(time_.checkpoint_ns, rank_.pauses.checkpoints.time.overlap_ns(gap));
    claim(time_.evaluation_ns, rank_.pauses.evaluations.time.overlap_ns(gap));
    claim(time_.compile_ns, compiling_ns(gap));
    rest_ns += left_ns_;
  }

 private:
  std::int64_t compiling_ns(const Interval& time) const {
    return rank_.activity[Part::compile].overlap_ns(time);
  }
  void claim(std::int64_t& part_ns, std::int64_t ns) {
    ns = std::clamp<std::int64_t>(ns, 0, left_ns_);
    part_ns += ns;
    left_ns_ -= ns;
  }

  const LinkedRank& rank_;
  WallTime& time_;
  std::int64_t left_ns_ = 0;
};

}  // namespace

std::optional<WallTime> wall_time(const LinkedRank& rank) {
  const Interval run = run_of(rank);
  if (run.duration_ns() <= 0) return std::nullopt;
  WallTime time;
  Division division{rank, time};
  std::int64_t done_ns = run.start_ns;
  for (std::size_t at = 0; at < rank.steps.size(); ++at) {
    const Interval& paced = rank.step_facts[at].paced;
    const std::int64_t start_ns = std::clamp(paced.start_ns, done_ns, run.end_ns);
    // A profiler may start anywhere, so what comes before a later step is no start-up.
    const bool is_start = at == 0 && rank.steps[at].number == 0;
    division.add_gap({done_ns, start_ns}, is_start ? time.startup_ns : time.other_ns);
    done_ns = std::clamp(paced.end_ns, start_ns, run.end_ns);
    division.add_step(rank.steps[at], {start_ns, done_ns});
  }
  division.add_gap({done_ns, run.end_ns}, time.other_ns);
  return time;
}

std::vector<Setting> settings_of(const LinkedRank& rank) {
  std::vector<Setting> settings;
  for (auto& [name, value, location] : loop_process(rank).settings)
    settings.push_back({std::move(name), std::move(value), std::move(location)});
  return settings;
}

}  // namespace stepscope::analyzer
