// Works out what each fix gives back, so that no time is promised twice.
//
// Fixes are made one after another, on all ranks together. Only one rank's graph is in memory at a
// time, so the first rank that has a fix chooses its place in the order, and each rank keeps what
// its graph comes to after every fix in that order.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "analyzer/plan/fix_order.h"
#include "analyzer/replay/job_replay.h"
#include "analyzer/replay/packed_skeleton.h"

namespace stepscope::analyzer {

// All that is kept of a rank for the replays.
struct Scenarios {
  using Shared = std::shared_ptr<const PackedSkeleton>;
  struct Fix {
    Shared alone;
    Shared after_earlier;
  };

  // `edits` is by the rule's place in the table. Those that `order` lacks are added to its end.
  Scenarios(const LinkedRank& rank, const Graph& graph, const std::map<std::size_t, Edit>& edits,
            FixOrder& order);

  std::size_t periods;
  Shared as_recorded;  // With the profiler's own cost, which all others lack. Null if unknown.
  Shared unchanged;
  std::map<std::size_t, Fix> fixes;
  std::vector<Shared> what_ifs;
};

RankSchedule schedule_of(const LinkedRank& rank);

// What one fix gives each rank, over all of its periods.
struct Savings {
  std::size_t rule = 0;
  std::vector<std::int64_t> added_ns;  // To the fixes before it.
  std::vector<std::int64_t> alone_ns;
};

class JobSavings {
 public:
  // Stragglers, by their place among the ranks, are taken to be cured before anything else.
  JobSavings(std::span<const RankSchedule> schedules, std::span<const Scenarios> scenarios,
             std::set<std::size_t> stragglers);

  const Replayed& unchanged() const { return unchanged_; }
  Replayed as_recorded() const;
  // Each change is made on all ranks to which it applies.
  std::vector<Savings> of_fixes(const FixOrder& order) const;
  std::vector<std::int64_t> of_what_if(std::size_t question) const;
  std::vector<std::int64_t> of_stragglers() const;

 private:
  std::vector<std::int64_t> times_with(std::span<const Scenarios::Shared> skeletons,
                                       const std::set<std::size_t>& punctual) const;
  std::vector<std::int64_t> saved(std::span<const std::int64_t> before_ns,
                                  std::span<const std::int64_t> after_ns,
                                  const std::set<std::size_t>& punctual) const;

  std::span<const RankSchedule> schedules_;
  std::span<const Scenarios> scenarios_;
  std::set<std::size_t> stragglers_;
  std::vector<Scenarios::Shared> as_measured_;
  Replayed unchanged_;
};

}  // namespace stepscope::analyzer
