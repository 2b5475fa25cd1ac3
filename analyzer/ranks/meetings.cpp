#include "analyzer/ranks/meetings.h"

#include <algorithm>
#include <map>

namespace stepscope::analyzer {
namespace {

// Clocks drift, so a rank may seem to leave this long before the last has come.
constexpr std::int64_t clock_error_ns = 200'000;
constexpr std::size_t most_ranks_waited_for = 4;

// Whoever had left before the last came did not meet it: a broadcast's root, say, or the ranks of
// another group that the trace does not name.
void add_those_that_met(Job& job, Meeting members) {
  std::ranges::stable_sort(members, {}, [&](Member each) { return job.time_of(each).start_ns; });
  while (members.size() > 1) {
    const std::int64_t last_ns = job.time_of(members.back()).start_ns;
    const auto present = std::ranges::stable_partition(members, [&](Member each) {
      const Interval time = job.time_of(each);
      return last_ns - time.end_ns > std::min(clock_error_ns, time.duration_ns() / 4);
    });
    if (present.size() > 1) {
      for (const auto [rank, call] : present)
        job.schedules[rank].collectives[call].meeting = job.meetings.size();
      job.meetings.emplace_back(present.begin(), present.end());
    }
    members.erase(present.begin(), present.end());
  }
}

struct Split {
  std::int64_t total_ns = 0;
  std::optional<std::uint32_t> last;  // The rank that came last, if it was matched.
  std::int64_t waiting_ns = 0;

  void add_to(CollectiveTime& sum) const {
    ++sum.count;
    sum.total_ns += total_ns;
    if (!last) return;
    ++sum.matched;
    sum.waiting_ns += waiting_ns;
    sum.transfer_ns += total_ns - waiting_ns;
  }
};

void for_each_steady_call(const Job& job, std::uint32_t rank, auto&& visit) {
  for (Member member{rank, 0}; member.call < job.calls[rank].calls.size(); ++member.call) {
    if (!job.call_of(member).period) continue;
    const Interval time = job.time_of(member);
    Split split{time.duration_ns()};
    if (const auto meeting = job.schedules[rank].collectives[member.call].meeting) {
      const Member last = job.meetings[*meeting].back();
      split.last = last.rank;
      split.waiting_ns = std::min(job.time_of(last).start_ns, time.end_ns) - time.start_ns;
    }
    visit(member, split);
  }
}

}  // namespace

void convene(Job& job) {
  std::vector<Meeting> matches = match_calls(job);
  align_clocks(job, matches);
  for (Meeting& match : matches) add_those_that_met(job, std::move(match));
}

std::vector<RankCommunication> communication_by_rank(const Job& job) {
  std::vector<RankCommunication> ranks(job.calls.size());
  for (std::uint32_t rank = 0; rank < ranks.size(); ++rank) {
    std::map<std::uint32_t, std::int64_t> waits_ns;
    for_each_steady_call(job, rank, [&](Member, const Split& split) {
      split.add_to(ranks[rank]);
      if (split.waiting_ns > 0) waits_ns[*split.last] += split.waiting_ns;
    });
    auto& waits = ranks[rank].waited_for;
    for (const auto& [other, ns] : waits_ns) {
      ranks[other].kept_waiting_ns += ns;
      waits.push_back({job.numbers[other], ns});
    }
    std::ranges::stable_sort(waits, std::ranges::greater{}, &RankCommunication::Wait::waiting_ns);
    waits.resize(std::min(waits.size(), most_ranks_waited_for));
    ranks[rank].clock_skew_ns = job.skews_ns[rank];
  }
  return ranks;
}

JobFigures job_figures(const Job& job) {
  JobFigures figures;
  std::map<std::tuple<std::string_view, std::string_view, std::optional<std::int64_t>>,
           CollectiveTime>
      sums;
  for (std::uint32_t rank = 0; rank < job.calls.size(); ++rank) {
    figures.world_size = std::max(figures.world_size, job.calls[rank].world_size);
    for_each_steady_call(job, rank, [&](Member member, const Split& split) {
      const CallKind& kind = job.kind_of(member);
      split.add_to(sums[{kind.name, kind.group, kind.bytes}]);
    });
  }
  figures.missing_ranks =
      std::max<std::int64_t>(figures.world_size.value_or(0) - std::ssize(job.calls), 0);
  for (const auto& [key, sum] : sums) {
    const auto& [name, group, bytes] = key;
    figures.collectives.push_back(
        {sum, std::string{name}, std::string{group}, {}, Axis::unknown, bytes});
  }
  std::ranges::stable_sort(figures.collectives, std::ranges::greater{}, &CollectiveTime::total_ns);
  return figures;
}

}  // namespace stepscope::analyzer
