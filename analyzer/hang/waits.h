// Who waits in which call, and for whom, from the logs of all ranks.
//
// A log may not say whether a call has ended, and flight records are written at different moments,
// so each rank's log is held against the others'. A collective without a root cannot end anywhere
// before all members have issued it. Hence it is still open on every rank if a member has not
// issued it; and once it has ended anywhere, a flight record that lacks it is out of date.
//
// Ranks are given by their place among the ranks. The work is linear in the size of the logs and of
// the groups that are waited in: a call is never held against each member by itself.
#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "analyzer/hang/standing.h"

namespace stepscope::analyzer {

using trace::LoggedCollective;

struct WaitGroup {
  struct Count {
    std::int64_t issued = 0;
    std::int64_t done = trace::absent;
    bool is_logged = false;  // Calls show it, and not only a counter.
  };

  trace::ProcessGroup facts;
  std::vector<std::size_t> members;   // Those that are not missing.
  std::vector<std::int64_t> missing;  // By number. Of a huge group, only the first.
  std::map<std::size_t, Count> counts;
  std::set<std::int64_t> rooted;  // The numbers of calls that may end early on some ranks.
  bool has_pairs = false;
  bool has_unended = false;   // Some log has a collective that it does not call done.
  std::int64_t finished = 0;  // All members have issued this many, and some member has ended them.
  std::int64_t least_issued = 0;
  std::int64_t most_issued = 0;
  std::optional<std::int64_t> first_open;
  std::int64_t last_open = 0;
};

struct OpenCall {
  bool is_pair() const { return call->direction != LoggedCollective::Direction::all; }

  const LoggedCollective* call = nullptr;
  std::size_t group = 0;
  bool is_answered = false;  // The peer has posted its half of the pair.
  bool is_presumed = false;  // The rank seems to wait, and no log shows that the others have come.
  bool is_early = false;     // A receive, after which the rank went on to finish other calls.
};

struct RankWaits {
  // What a GPU's queue is held up by. Null if the rank waits for nobody.
  const OpenCall* first() const;

  std::vector<std::size_t> groups;  // Of each call in its log.
  std::vector<OpenCall> open;       // The oldest first.
  // Its first call that has not ended, although it has on another rank.
  std::optional<OpenCall> lagging;
  bool is_missing = false;  // Nothing shows where it is now.
  bool is_gone = false;     // It has exited or is stopped, so it does no part of anything.
  bool is_awaited = false;
};

class Waits {
 public:
  // `ranks` are in order, and must outlive this.
  explicit Waits(std::span<const StandingRank> standing);

  std::optional<std::size_t> place_of(std::int64_t rank) const;
  // Whether that member keeps an open collective of the group from ending.
  bool holds_up(const WaitGroup& group, std::size_t member) const;
  // `callers` must not be empty.
  Hang::Collective describe(const OpenCall& call, std::span<const std::size_t> callers) const;
  RankSet numbers_of(std::span<const std::size_t> places) const;

  std::span<const StandingRank> ranks;
  std::vector<RankWaits> of;  // By place.
  std::vector<WaitGroup> groups;
  bool has_outdated_records = false;

 private:
  // The group, the sender, the receiver, and whether it is the sender's half.
  using Half = std::tuple<std::size_t, std::int64_t, std::int64_t, bool>;
  struct Posted {
    std::int64_t count = 0;
    bool has_unended = false;
  };

  void list_groups();
  std::size_t group_of(const StandingRank& rank, const std::string& name);
  void count_calls(std::size_t place);
  void find_finished(WaitGroup& group);
  void find_members(WaitGroup& group);
  void find_range_issued(WaitGroup& group) const;
  bool is_collective_open(std::size_t place, OpenCall& open);
  bool is_pair_open(std::size_t place, OpenCall& open) const;
  void find_open_calls(std::size_t place);
  void mark_awaited();

  std::map<std::string, std::map<RankSet, std::size_t>, std::less<>> by_name_;
  std::map<Half, Posted> posted_;
  // Where no call is known to be open, a rank that seems to wait is taken to wait in its last.
  bool presumes_last_calls_ = false;
};

}  // namespace stepscope::analyzer
