#include "analyzer/ranks/rounds.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/statistics.h"
#include "dialects/parallelism.h"

namespace stepscope::analyzer {
namespace {

// By how much each value is above the median of the others.
std::vector<std::int64_t> above_the_others(std::vector<std::int64_t> values) {
  std::vector<std::int64_t> sorted = values;
  std::ranges::sort(sorted);
  const std::size_t others = values.size() - 1;
  for (std::int64_t& value : values) {
    const auto other = [&](std::size_t place) {
      return sorted[place] < value ? sorted[place] : sorted[place + 1];
    };
    value -= std::midpoint(other((others - 1) / 2), other(others / 2));
  }
  return values;
}

struct Sums {
  std::uint32_t period = 0;
  std::int64_t late_ns = 0;
  std::int64_t own_ns = 0;  // The same without what other groups held it up for.
  std::int64_t to_exchanges_ns = 0;
  std::int64_t exposed_ns = 0;
};

void add_meeting(const Job& job, const Meeting& meeting, std::map<std::uint32_t, Sums>& by_rank) {
  std::vector<std::int64_t> starts_ns;
  std::vector<std::int64_t> own_starts_ns;
  for (const Member member : meeting) {
    starts_ns.push_back(job.time_of(member).start_ns);
    own_starts_ns.push_back(starts_ns.back() - job.context_of(member).elsewhere_ns);
  }
  const std::vector<std::int64_t> late_ns = above_the_others(std::move(starts_ns));
  const std::vector<std::int64_t> own_ns = above_the_others(std::move(own_starts_ns));
  const bool is_exchange = traffic_of(job.kind_of(meeting.front()).name) == Traffic::all_to_all;
  for (std::size_t at = 0; at < meeting.size(); ++at) {
    const Call& call = job.call_of(meeting[at]);
    if (!call.period) continue;
    Sums& sums = by_rank.try_emplace(meeting[at].rank, *call.period).first->second;
    sums.late_ns += late_ns[at];
    sums.own_ns += own_ns[at];
    if (is_exchange) sums.to_exchanges_ns += own_ns[at];
    sums.exposed_ns += call.exposed_ns;
  }
}

Round round_of(std::uint32_t group, const std::map<std::uint32_t, Sums>& by_rank) {
  Round round{group};
  for (const auto& [rank, sums] : by_rank)
    round.held_up_ns = std::max(round.held_up_ns, sums.exposed_ns);
  // Collectives that run side by side each show the same delay, and compute may hide it.
  for (const auto& [rank, sums] : by_rank) {
    const std::int64_t ns = std::min(sums.own_ns, std::max<std::int64_t>(sums.late_ns, 0));
    const std::int64_t late_ns = std::clamp(ns, -round.held_up_ns, round.held_up_ns);
    round.entries.push_back({rank, sums.period, late_ns, std::min(sums.to_exchanges_ns, late_ns)});
  }
  return round;
}

}  // namespace

std::vector<Round> find_rounds(const Job& job) {
  // By the group and the period of its first rank.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::map<std::uint32_t, Sums>> sums;
  for (const Meeting& meeting : job.meetings) {
    const Member first = std::ranges::min(meeting, {}, &Member::rank);
    const Group& group = job.group_of(first);
    const auto period = job.call_of(first).period;
    if (!period || group.is_pair || group.spans_stages ||
        job.context_of(meeting.back()).origin == CallContext::missing_rank)
      continue;
    add_meeting(job, meeting, sums[{job.context_of(first).group, *period}]);
  }
  std::vector<Round> rounds;
  for (const auto& [key, by_rank] : sums) {
    if (by_rank.size() > 1) rounds.push_back(round_of(key.first, by_rank));
  }
  return rounds;
}

bool has_short_transfers(const Job& job) {
  constexpr std::int64_t tenth = 10;
  // By rank: a tenth of the time that would be left, less its transfers.
  std::vector<std::int64_t> room_ns;
  room_ns.reserve(job.calls.size());
  for (const RankCalls& rank : job.calls)
    room_ns.push_back(std::reduce(rank.period_ns.begin(), rank.period_ns.end()) / tenth);
  const bool is_whole = job.world_size() <= std::ssize(job.numbers);
  for_each_steady_call(job, [&](Member member) {
    // The other ranks' traces do not cover that step, so it tells nothing of transfers.
    if (is_whole && job.meeting_of(member) == nullptr &&
        job.kind_of(member).pattern != CallKind::Pattern::pair)
      return;
    const std::int64_t exposed_ns = job.call_of(member).exposed_ns;
    const std::int64_t transfer_ns =
        std::min(exposed_ns, job.time_of(member).duration_ns() - job.waiting_ns(member));
    room_ns[member.rank] -= transfer_ns + (exposed_ns - transfer_ns) / tenth;
  });
  return lower_median(std::move(room_ns)) >= 0;
}

std::string why_not_comparable(const Job& job, const JobFigures& figures) {
  if (figures.missing_ranks > 0) {
    return fmt::format("the inputs hold {} of {} ranks; give the traces of all", job.calls.size(),
                       *figures.world_size);
  }
  const auto has_calls = [](const RankCalls& rank) { return !rank.calls.empty(); };
  if (figures.world_size == 1 || std::ranges::none_of(job.calls, has_calls)) return {};
  if (job.calls.size() == 1) return "give the traces of all ranks";
  if (job.meetings.empty())
    return "no collective was found on two ranks; record the same steps on all";
  return {};
}

}  // namespace stepscope::analyzer
