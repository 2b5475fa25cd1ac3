#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "collector/probe/spool/layout.h"
#include "trace/model/kinship.h"

namespace stepscope::recorder {

// Decides which of a recording's processes are ranks.
//
// The environment cannot tell: a launcher under srun has a rank's variables, a forked rank has
// none, and Lightning's rank 0 starts the others. So a process is a rank by what it does, which is
// to join a process group or to take steps. One that does neither is a launcher if a rank descends
// from it, assists the rank that it descends from, and otherwise keeps what its environment says
// only if that fits the job. All is decided anew whenever more is known, and a process that has
// lost its rank gets it back by joining.
class Family {
 public:
  Family(trace::Catalog& catalog, const spool::Identity& command);

  // `ancestors` are pids, the nearest first. A source that was added before is replaced.
  void add(trace::SourceId source, const spool::Identity& identity, std::vector<pid_t> ancestors);
  // Its pid may now be another's.
  void retire(trace::SourceId source);
  // Gives each source its rank and its kin. Call it after the spools were drained.
  void settle();

 private:
  struct Placement {
    std::int64_t rank = 0;
    std::int64_t world_size = trace::absent;

    bool operator==(const Placement&) const = default;
  };

  struct Member {
    trace::SourceId source{};
    pid_t pid = 0;
    std::vector<pid_t> ancestor_pids;
    std::map<std::size_t, Member*> ancestors;  // Those with a source, by their distance.
    Placement own;                             // As it says itself.
    std::int64_t given_rank = 0;               // What its source was left with.
    bool is_known_launcher = false;
    bool has_joined = false;
    bool has_steps = false;
    bool launches = false;
  };

  bool update(Member& member);
  bool is_in_a_world(const Member& member) const;
  void find_launchers();
  void give_rank(Member& member, const std::set<std::int64_t>& world_sizes);

  trace::Catalog* catalog_;
  pid_t command_pid_;
  Placement command_;
  std::string name_;
  std::map<trace::SourceId, Member> members_;
  std::map<pid_t, Member*> by_pid_;  // The running ones, and the command.
  std::set<trace::SourceId> running_;
  bool has_news_ = false;
};

}  // namespace stepscope::recorder
