// Finds each collective on all the ranks that took part in it, puts their clocks in line, and
// follows each wait to the rank that began it.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "analyzer/ranks/calls.h"
#include "analyzer/ranks/communication.h"
#include "analyzer/replay/job_replay.h"

namespace stepscope::analyzer {

struct Finding;

// Ranks are given by their place among the ranks that the inputs hold, unless they are in a
// RankSet.
struct Member {
  std::uint32_t rank = 0;
  std::uint32_t call = 0;
};

// Two or more ranks' parts in one collective.
using Meeting = std::vector<Member>;

// Ranks that make collectives together: a process group or, where the trace names none, those that
// were seen to meet. Sends and receives have a group of their own for each pair of ranks.
struct Group {
  trace::ProcessGroup named;         // Its ranks are at least those that were seen in it.
  std::int64_t size = 0;             // 0 if it is not known.
  std::vector<std::uint32_t> ranks;  // Those that were seen in it, in order.
  bool is_pair = false;
  bool has_missing_ranks = false;  // It has, or may have, ranks that no input holds.
  bool spans_stages = false;       // It has two stages of one pipeline, whose work may differ.
  Axis axis = Axis::unknown;
};

// What the other ranks tell of a call.
struct CallContext {
  static constexpr std::uint32_t nobody = std::numeric_limits<std::uint32_t>::max();
  static constexpr std::uint32_t missing_rank = nobody - 1;

  std::uint32_t group = 0;
  std::uint32_t origin = nobody;  // The rank with which its wait began.
  // How long other groups held its rank up since this group's previous call.
  std::int64_t elsewhere_ns = 0;
};

// The ranks' collectives.
struct Job {
  const Call& call_of(Member member) const { return calls[member.rank].calls[member.call]; }
  const CallKind& kind_of(Member member) const {
    return calls[member.rank].kinds[call_of(member).kind];
  }
  const CallContext& context_of(Member member) const { return contexts[member.rank][member.call]; }
  const Group& group_of(Member member) const { return groups[context_of(member).group]; }
  // On the job's clock.
  Interval time_of(Member member) const { return schedules[member.rank].time_of(member.call); }
  // Null if it was found on no other rank.
  const Meeting* meeting_of(Member member) const {
    const auto index = schedules[member.rank].collectives[member.call].meeting;
    return index ? &meetings[*index] : nullptr;
  }
  // Until the last rank that the inputs hold had come.
  std::int64_t waiting_ns(Member member) const;

  std::optional<std::int64_t> world_size() const;
  trace::RankSet numbers_of(const auto& places) const {
    std::vector<std::int64_t> all;
    all.reserve(places.size());
    for (const auto place : places) all.push_back(numbers[place]);
    return trace::RankSet{std::move(all)};
  }

  // Each of these has one entry for each rank.
  std::vector<std::int64_t> numbers;
  std::vector<RankCalls> calls;
  std::vector<RankSchedule> schedules;
  std::vector<std::vector<const Finding*>> findings;  // Of its own rules, still without savings.
  std::vector<std::optional<std::int64_t>> skews_ns;
  std::vector<std::vector<CallContext>> contexts;

  std::vector<Meeting> meetings;  // The members of each are in the order in which they came.
  std::vector<Group> groups;
  std::vector<Dimension> shape;
};

// Fills in the skews and all that follows them, and the meetings in the schedules.
void match_ranks(Job& job);

// Its passes, in order. The first gives the calls that have the same place in each rank's program,
// whose times may still disagree.
std::vector<Meeting> match_calls(const Job& job);
void align_clocks(Job& job, std::span<const Meeting> matches);
void find_groups(Job& job);
void find_shape(Job& job);
void follow_waits(Job& job);

std::vector<RankCommunication> communication_by_rank(const Job& job);
JobFigures job_figures(const Job& job);

// The calls of the steps after warm-up.
void for_each_steady_call(const Job& job, auto&& visit) {
  for (Member member; member.rank < job.calls.size(); ++member.rank) {
    for (member.call = 0; member.call < job.calls[member.rank].calls.size(); ++member.call) {
      if (job.call_of(member).period) visit(member);
    }
  }
}

}  // namespace stepscope::analyzer
