// Adds the matched calls up, by rank and by kind, and says what the matching lacked.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "analyzer/ranks/meetings.h"
#include "analyzer/ranks/rank_names.h"
#include "analyzer/units.h"
#include "base/statistics.h"
#include "dialects/parallelism.h"

namespace stepscope::analyzer {
namespace {

constexpr std::size_t most_ranks_waited_for = 4;
constexpr std::int64_t notable_skew_ns = 1'000'000'000;
constexpr double least_matched_share = 0.75;

void add_call(const Job& job, Member member, CollectiveTime& sum) {
  const std::int64_t total_ns = job.time_of(member).duration_ns();
  ++sum.count;
  sum.total_ns += total_ns;
  if (job.meeting_of(member) == nullptr) return;
  ++sum.matched;
  const bool is_known = job.context_of(member).origin != CallContext::missing_rank;
  const std::int64_t waiting_ns = is_known ? job.waiting_ns(member) : 0;
  sum.waiting_ns += waiting_ns;
  sum.transfer_ns += total_ns - waiting_ns;
}

struct Kind {
  CollectiveTime time;
  const Group* group = nullptr;
  std::vector<std::int64_t> transfers_ns;     // Of each meeting.
  std::int64_t shortest_ns = end_of_time_ns;  // For a size that no last rank sends.
};

std::optional<double> bus_rate(std::string_view name, std::optional<std::int64_t> bytes,
                               const Kind& kind, std::int64_t ranks) {
  const std::int64_t ns =
      kind.transfers_ns.empty() ? kind.shortest_ns : lower_median(kind.transfers_ns);
  const auto carried = bytes ? bus_bytes(traffic_of(name), *bytes, ranks) : std::nullopt;
  if (!carried || ns <= 0) return std::nullopt;
  return *carried * 1e9 / static_cast<double>(ns);
}

std::vector<CollectiveTotal> totals_by_kind(const Job& job) {
  // The calls of a trace that names no groups are not told apart by who was seen to meet.
  using Key =
      std::tuple<std::string_view, std::string_view, const Group*, std::optional<std::int64_t>>;
  std::map<Key, Kind> kinds;
  for_each_steady_call(job, [&](Member member) {
    const CallKind& call = job.kind_of(member);
    const Group& group = job.group_of(member);
    const bool is_apart = !call.group.name.empty() && !group.is_pair;
    Kind& kind = kinds[{call.name, call.group.name, is_apart ? &group : nullptr, call.bytes}];
    if (kind.group == nullptr || group.size > kind.group->size) kind.group = &group;
    add_call(job, member, kind.time);
    const std::int64_t ns = job.time_of(member).duration_ns();
    const Meeting* meeting = job.meeting_of(member);
    kind.shortest_ns = std::min(kind.shortest_ns, meeting ? ns - job.waiting_ns(member) : ns);
    if (meeting != nullptr && meeting->back().rank == member.rank) kind.transfers_ns.push_back(ns);
  });
  std::vector<CollectiveTotal> totals;
  for (const auto& [key, kind] : kinds) {
    const auto& [name, group, named, bytes] = key;
    totals.push_back({kind.time, std::string{name}, std::string{group},
                      named != nullptr && named->named.ranks.size() == named->size
                          ? named->named.ranks.text()
                          : "",
                      kind.group->axis, bytes, bus_rate(name, bytes, kind, kind.group->size)});
  }
  std::ranges::stable_sort(totals, std::ranges::greater{}, &CollectiveTime::total_ns);
  return totals;
}

std::string missing_ranks(const Job& job, const JobFigures& figures) {
  std::vector<std::int64_t> missing;
  for (std::int64_t rank = 0; rank < std::min(*figures.world_size, trace::RankSet::most_ranks);
       ++rank) {
    if (!std::ranges::binary_search(job.numbers, rank)) missing.push_back(rank);
  }
  std::int64_t unexplained_ns = 0;
  for_each_steady_call(job, [&](Member member) {
    if (job.context_of(member).origin == CallContext::missing_rank)
      unexplained_ns += job.call_of(member).exposed_ns;
  });
  std::int64_t all_ns = 0;
  for (const RankCalls& rank : job.calls)
    all_ns = std::accumulate(rank.period_ns.begin(), rank.period_ns.end(), all_ns);
  std::string text =
      fmt::format("no trace of {} of the job's {} ranks ({})", figures.missing_ranks,
                  *figures.world_size, name_ranks(trace::RankSet{std::move(missing)}));
  if (unexplained_ns == 0) return text;
  return fmt::format("{}: {} of the others' time may be spent waiting for {}", text,
                     format_share(share_of(unexplained_ns, all_ns)),
                     figures.missing_ranks == 1 ? "it" : "those");
}

// Those whose steps the other ranks of their groups mostly lack.
std::string ranks_out_of_step(const Job& job) {
  std::vector<std::pair<std::int64_t, std::int64_t>> matched_of_all(job.calls.size());
  for_each_steady_call(job, [&](Member member) {
    const Group& group = job.group_of(member);
    if (job.kind_of(member).pattern != CallKind::Pattern::symmetric || group.size == 1 ||
        group.has_missing_ranks)
      return;
    const Meeting* meeting = job.meeting_of(member);
    matched_of_all[member.rank].first += meeting != nullptr && std::ssize(*meeting) >= group.size;
    ++matched_of_all[member.rank].second;
  });
  std::vector<std::size_t> places;
  double least_share = 1;
  for (std::size_t rank = 0; rank < job.calls.size(); ++rank) {
    const auto [matched, all] = matched_of_all[rank];
    if (all == 0 || share_of(matched, all) >= least_matched_share) continue;
    places.push_back(rank);
    least_share = std::min(least_share, share_of(matched, all));
  }
  if (places.empty()) return {};
  return fmt::format(
      "the ranks' traces cover different steps: as few as {} of the collectives of {} are in all "
      "of their group's traces, and only those show who is late",
      format_share(least_share), name_ranks(job.numbers_of(places)));
}

std::string clocks_apart(const Job& job) {
  std::vector<std::size_t> places;
  std::int64_t most_ns = 0;
  for (std::size_t rank = 0; rank < job.skews_ns.size(); ++rank) {
    const std::int64_t ns = std::abs(job.skews_ns[rank].value_or(0));
    if (ns >= notable_skew_ns) places.push_back(rank);
    most_ns = std::max(most_ns, ns);
  }
  if (places.empty()) return {};
  return fmt::format(
      "the clock of {} is up to {} off: waits are corrected for that, and timelines are not",
      name_ranks(job.numbers_of(places)), format_duration(most_ns));
}

}  // namespace

std::vector<RankCommunication> communication_by_rank(const Job& job) {
  std::vector<RankCommunication> ranks(job.calls.size());
  std::vector<std::map<std::uint32_t, std::int64_t>> waits_ns(ranks.size());
  auto by_origin_ns = waits_ns;
  for_each_steady_call(job, [&](Member member) {
    add_call(job, member, ranks[member.rank]);
    const std::int64_t ns = job.waiting_ns(member);
    const std::uint32_t origin = job.context_of(member).origin;
    if (origin == CallContext::missing_rank) {
      ranks[member.rank].unexplained_ns += job.time_of(member).duration_ns();
    } else if (ns > 0) {
      waits_ns[member.rank][job.meeting_of(member)->back().rank] += ns;
      if (origin != CallContext::nobody) by_origin_ns[member.rank][origin] += ns;
    }
  });
  for (const auto& waits : by_origin_ns) {
    for (const auto& [origin, ns] : waits) ranks[origin].caused_waiting_ns += ns;
  }
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const auto& [origin, ns] : by_origin_ns[rank]) {
      const bool take_turns = 2 * ranks[rank].caused_waiting_ns > ranks[origin].caused_waiting_ns;
      if (ns > ranks[rank].waiting_ns / 2 && !take_turns)
        ranks[rank].held_up_by = job.numbers[origin];
    }
    auto& waits = ranks[rank].waited_for;
    for (const auto& [other, ns] : waits_ns[rank]) {
      ranks[other].kept_waiting_ns += ns;
      waits.push_back({job.numbers[other], ns});
    }
    std::ranges::stable_sort(waits, std::ranges::greater{}, &RankCommunication::Wait::waiting_ns);
    waits.resize(std::min(waits.size(), most_ranks_waited_for));
    waits.shrink_to_fit();
    ranks[rank].clock_skew_ns = job.skews_ns[rank];
    ranks[rank].host = job.calls[rank].host;
  }
  return ranks;
}

JobFigures job_figures(const Job& job) {
  JobFigures figures{
      .world_size = job.world_size(), .shape = job.shape, .collectives = totals_by_kind(job)};
  figures.missing_ranks =
      std::max<std::int64_t>(figures.world_size.value_or(0) - std::ssize(job.calls), 0);
  std::set<std::string_view> hosts;
  for (const RankCalls& rank : job.calls) {
    if (!rank.host.empty()) hosts.insert(rank.host);
  }
  figures.hosts = std::ssize(hosts);
  if (job.calls.size() < 2) return figures;
  figures.lacks = {figures.missing_ranks > 0 ? missing_ranks(job, figures) : "",
                   ranks_out_of_step(job), clocks_apart(job)};
  std::erase(figures.lacks, "");
  return figures;
}

}  // namespace stepscope::analyzer
