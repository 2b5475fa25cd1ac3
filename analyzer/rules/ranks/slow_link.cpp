// A rank whose collectives move their bytes more slowly than those of other ranks do.
//
// A slow link slows every rank of a ring alike, so one group cannot show whose it is. Groups that
// send the same among as many ranks and machines are held against each other, and the link is that
// of a rank which all slow groups have.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/ranks/rank_names.h"
#include "analyzer/ranks/rounds.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "base/statistics.h"
#include "dialects/parallelism.h"

namespace stepscope::analyzer {
namespace {

// Of the time that like groups take.
constexpr Threshold least_ratio{"slow-link-ratio", 1.5};
// Of step time.
constexpr Threshold least_share{"slow-link-share", 0.05};

// The time of a smaller message is latency.
constexpr std::int64_t fewest_bytes = 256 << 10;
constexpr std::size_t fewest_transfers = 4;

struct Likeness {
  std::string_view name;
  std::int64_t bytes = 0;
  std::int64_t ranks = 0;
  std::size_t hosts = 0;
  Axis axis = Axis::unknown;

  auto operator<=>(const Likeness&) const = default;
};

// One group's meetings of one kind.
struct Transfers {
  std::vector<std::int64_t> times_ns;
  // The most that each stopped any of its ranks for, once all had come.
  std::int64_t exposed_ns = 0;
};

using LikeGroups = std::map<std::uint32_t, Transfers>;

std::size_t count_hosts(const Job& job, const Group& group) {
  std::set<std::string_view> hosts;
  for (const std::uint32_t rank : group.ranks) hosts.insert(job.calls[rank].host);
  return hosts.size();
}

std::map<Likeness, LikeGroups> gather_transfers(const Job& job) {
  std::vector<std::size_t> hosts;
  hosts.reserve(job.groups.size());
  for (const Group& group : job.groups) hosts.push_back(count_hosts(job, group));
  std::map<Likeness, LikeGroups> all;
  for (const Meeting& meeting : job.meetings) {
    const Member last = meeting.back();
    const CallKind& kind = job.kind_of(last);
    const std::uint32_t at = job.context_of(last).group;
    const Group& group = job.groups[at];
    // Processes of one machine that pass bytes through its memory have no link.
    const bool has_link = job.call_of(last).is_on_gpu || hosts[at] > 1;
    if (!has_link || !job.call_of(last).period || kind.bytes < fewest_bytes ||
        group.has_missing_ranks || std::ssize(meeting) != group.size)
      continue;
    const std::string_view name = group.is_pair ? "send" : std::string_view{kind.name};
    Transfers& transfers = all[{name, *kind.bytes, group.size, hosts[at], group.axis}][at];
    transfers.times_ns.push_back(job.time_of(last).duration_ns());
    transfers.exposed_ns += job.call_of(last).exposed_ns;
  }
  return all;
}

// A group's slow transfers of all kinds.
struct Slowness {
  std::int64_t lost_ns = 0;
  // Those of the kind that loses most.
  std::int64_t worst_ns = 0;
  Likeness kind;
  std::int64_t own_ns = 0;
  std::int64_t usual_ns = 0;
};

void find_slow(const Likeness& kind, const LikeGroups& groups, double ratio,
               std::map<std::uint32_t, Slowness>& slow) {
  std::vector<std::int64_t> medians_ns;
  for (const auto& [group, transfers] : groups) {
    if (transfers.times_ns.size() >= fewest_transfers)
      medians_ns.push_back(lower_median(transfers.times_ns));
  }
  if (medians_ns.size() < 2) return;
  const std::int64_t usual_ns = lower_median(medians_ns);
  for (const auto& [group, transfers] : groups) {
    // Even its quicker transfers must be slow.
    if (transfers.times_ns.size() < fewest_transfers ||
        share_of(quantile(transfers.times_ns, 0.25), usual_ns) < ratio)
      continue;
    const std::int64_t own_ns = lower_median(transfers.times_ns);
    const std::int64_t lost_ns =
        std::min((own_ns - usual_ns) * std::ssize(transfers.times_ns), transfers.exposed_ns);
    Slowness& sum = slow[group];
    sum.lost_ns += lost_ns;
    if (lost_ns >= sum.worst_ns) sum = {sum.lost_ns, lost_ns, kind, own_ns, usual_ns};
  }
}

// The ranks of the worst group that are in most of the other slow groups.
std::vector<std::uint32_t> find_suspects(const Job& job, std::uint32_t worst,
                                         const std::map<std::uint32_t, Slowness>& slow) {
  std::map<std::uint32_t, std::size_t> counts;
  for (const auto& [group, slowness] : slow) {
    for (const std::uint32_t rank : job.groups[group].ranks) ++counts[rank];
  }
  std::vector<std::uint32_t> suspects = job.groups[worst].ranks;
  const auto count_of = [&](std::uint32_t rank) { return counts[rank]; };
  const std::size_t most = count_of(std::ranges::max(suspects, {}, count_of));
  std::erase_if(suspects, [&](std::uint32_t rank) { return count_of(rank) < most; });
  return suspects;
}

Finding describe(const Job& job, std::uint32_t group, const Slowness& slow,
                 std::span<const std::uint32_t> suspects) {
  const auto rate = [&](std::int64_t ns) {
    const double bytes = bus_bytes(traffic_of(slow.kind.name), slow.kind.bytes, slow.kind.ranks)
                             .value_or(static_cast<double>(slow.kind.bytes));
    return bytes * 1e9 / static_cast<double>(ns);
  };
  const std::string whose = name_ranks(job.numbers_of(suspects));
  const std::string& host = job.calls[suspects.front()].host;
  const bool are_on_one_host = !host.empty() && std::ranges::all_of(suspects, [&](auto rank) {
    return job.calls[rank].host == host;
  });
  return {.title = suspects.size() == 1 ? "One rank's link is slow" : "A link is slow",
          .summary = fmt::format(
              "Once all have come, {} of {} runs at {} among {}, and at {} in groups like that. "
              "Every group that is so slow has {}.",
              slow.kind.name, format_bytes(slow.kind.bytes), format_rate(rate(slow.own_ns), "B/s"),
              name_ranks(job.groups[group].named.ranks), format_rate(rate(slow.usual_ns), "B/s"),
              whose),
          .fix = fmt::format("Test the network card, the cable and the width of the PCIe link of "
                             "{}{}, or take that machine out of the job.",
                             whose, are_on_one_host ? " on " + host : ""),
          .assumption = "Assumes that those collectives take as long as in the other groups.",
          .evidence = {{"suspect_ranks", job.numbers_of(suspects).text()},
                       {"bus_bytes_per_second", rate(slow.own_ns)},
                       {"usual_bus_bytes_per_second", rate(slow.usual_ns)}}};
}

JobVerdict check(const JobSubject& subject) {
  const Job& job = subject.job;
  std::map<std::uint32_t, Slowness> slow;
  for (const auto& [kind, groups] : gather_transfers(job))
    find_slow(kind, groups, subject.thresholds[least_ratio], slow);
  if (slow.empty()) {
    std::string why = why_not_comparable(job, subject.figures.job);
    return why.empty() ? JobVerdict{} : JobVerdict{NotChecked{std::move(why)}};
  }
  const auto& [group, slowness] =
      *std::ranges::max_element(slow, {}, [](const auto& each) { return each.second.lost_ns; });
  const std::vector<std::uint32_t> suspects = find_suspects(job, group, slow);
  const std::uint32_t rank = suspects.front();
  std::int64_t lost_ns = 0;
  for (const auto& [other, sum] : slow) {
    if (std::ranges::binary_search(job.groups[other].ranks, rank)) lost_ns += sum.lost_ns;
  }
  const RankReport& figures = subject.figures.ranks[rank];
  if (share_of(lost_ns, figures.critical_path.total_ns()) < subject.thresholds[least_share])
    return {};
  Finding finding = describe(job, group, slowness, suspects);
  finding.observed_ns = finding.saving_ns = lost_ns;
  if (figures.steady_steps > 0)
    finding.saving_ns_per_step = finding.saving_alone_ns_per_step = lost_ns / figures.steady_steps;
  return {.verdict = Diagnosis{std::move(finding)},
          .worst = rank,
          .explains = {"exposed-communication"}};
}

}  // namespace

Rule slow_link_rule() {
  return {.name = "slow-link",
          .needs = {Need::collectives},
          .thresholds = {least_ratio, least_share},
          .check_job = check,
          .points_at = PointsAt::collectives};
}

}  // namespace stepscope::analyzer
