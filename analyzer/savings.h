// Works out what each fix gives back, so that no time is promised twice.
//
// Fixes are made one after another, in the order of the table of rules. A rule is credited with
// what it adds to those before it, and never with more than it would give alone.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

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

  // `edits` is by the rule's place in the table.
  Scenarios(const LinkedRank& rank, const Graph& graph, const std::map<std::size_t, Edit>& edits);

  std::size_t periods;
  Shared unchanged;
  std::map<std::size_t, Fix> fixes;
  std::vector<Shared> what_ifs;
};

// Over all of a rank's periods.
struct Saving {
  std::int64_t own_ns = 0;
  std::int64_t alone_ns = 0;
};

class JobSavings {
 public:
  // Stragglers, by their place among the ranks, are taken to be cured before anything else.
  JobSavings(std::span<const RankSchedule> schedules, std::span<const Scenarios> scenarios,
             std::set<std::size_t> stragglers);

  const Replayed& unchanged() const { return unchanged_; }
  // These are by rank, with the change made on all ranks to which it applies.
  std::vector<Saving> of_rule(std::size_t rule) const;
  std::vector<std::int64_t> of_what_if(std::size_t question) const;
  std::int64_t of_straggler(std::size_t rank) const;

 private:
  Replayed replay(auto&& choose, const std::set<std::size_t>& punctual) const;
  std::vector<std::int64_t> with_rules_before(std::size_t rule) const;
  std::int64_t saved_by_others(std::size_t straggler, std::span<const std::int64_t> before_ns,
                               std::span<const std::int64_t> after_ns) const;

  std::span<const RankSchedule> schedules_;
  std::span<const Scenarios> scenarios_;
  std::set<std::size_t> stragglers_;
  Replayed unchanged_;
};

}  // namespace stepscope::analyzer
