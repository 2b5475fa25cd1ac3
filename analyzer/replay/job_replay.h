// Replays all ranks together: none leaves a collective before the last has come.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "analyzer/replay/skeleton.h"

namespace stepscope::analyzer {

// A rank's part in one collective.
struct Attendance {
  Interval time;                       // On the rank's own clock.
  std::optional<std::size_t> meeting;  // The same on all ranks that waited for each other in it.
};

struct RankSchedule {
  // On the job's clock.
  Interval time_of(std::size_t collective) const {
    const Interval& time = collectives[collective].time;
    return {time.start_ns + clock_offset_ns, time.end_ns + clock_offset_ns};
  }

  std::int64_t clock_offset_ns = 0;     // From its own clock to the job's.
  std::vector<Attendance> collectives;  // One for each of LinkedRank::collectives.
};

struct Replayed {
  std::vector<std::int64_t> total_ns;  // By rank: the time that its periods take.
  // By rank: how much of the slowest rank's critical path runs on it.
  std::vector<std::int64_t> path_ns;
};

// One skeleton for each schedule. No rank waits for the `punctual` ones.
Replayed replay_job(std::span<const RankSchedule> schedules,
                    std::span<const Skeleton* const> skeletons,
                    const std::set<std::size_t>& punctual = {});

}  // namespace stepscope::analyzer
