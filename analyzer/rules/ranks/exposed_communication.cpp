// Collectives that no compute overlaps.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/ranks/calls.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/collectives.h"

namespace stepscope::analyzer {
namespace {

// Of step time.
constexpr Threshold least_share{"exposed-communication-share", 0.1};

// No fix makes communication free: the last bucket has nothing left to overlap, and the forward
// pass needs what it gathers. Sending 16 bits for 32 halves a transfer, and is taken as the
// measure.
constexpr double share_kept = 0.5;

Edit halve_transfers(const LinkedRank& rank) {
  Edit edit;
  for (std::size_t at = 0; at < rank.collectives.size(); ++at) {
    if (rank.collectives[at].kernel == no_gpu_event) {
      edit.host_collectives.push_back({at, share_kept});
    } else {
      edit.scale_gpu(rank.collectives[at].kernel, share_kept);
    }
  }
  return edit;
}

constexpr std::string_view overlap = "Start the collective earlier, so that compute overlaps it.";

constexpr Wording for_gradients{
    .pytorch =
        "Send the gradients in 16 bits. In DDP, that is register_comm_hook(None, "
        "bf16_compress_hook).",
    .engine = "Lower DataParallel's bucket_bytes, so that sending starts sooner.",
    .neutral = overlap};

constexpr Wording for_shards{
    .pytorch =
        "In FSDP, prefetch the next layer's weights (forward_prefetch and backward_prefetch), so "
        "that compute overlaps their transfer.",
    .engine = overlap,
    .neutral = overlap};

constexpr Wording for_exchanges{
    .pytorch =
        "Start it with async_op=True, and compute something else before wait(), such as another "
        "micro-batch.",
    .engine = overlap,
    .neutral = overlap};

const Wording& advice_for(std::string_view name) {
  const CollectiveTraits traits = classify_collective(name);
  if (traits.moves_shards) return for_shards;
  if (traits.is_exchange) return for_exchanges;
  return for_gradients;
}

// The name of the collectives with the most exposed time. May be empty.
std::string most_exposed(const LinkedRank& rank, const Coverage& exposed) {
  const RankCalls described = describe_calls(rank);
  std::map<std::string, std::int64_t> ns_by_name{{"", 0}};
  for (std::size_t at = 0; at < described.calls.size(); ++at) {
    const Call& call = described.calls[at];
    if (call.period)
      ns_by_name[described.kinds[call.kind].name] += exposed.overlap_ns(rank.collectives[at].time);
  }
  return costliest_of(ns_by_name);
}

// The user's line that began the collective with the most exposed time.
std::string location_of(const LinkedRank& rank, const Coverage& exposed) {
  if (rank.collectives.empty()) return {};
  const Collective& worst = *std::ranges::max_element(
      rank.collectives, {}, [&](const Collective& each) { return exposed.overlap_ns(each.time); });
  return rank.user_location(worst.span);
}

std::map<std::string, std::int64_t> exposed_by_location(const LinkedRank& rank,
                                                        const Coverage& exposed) {
  std::map<trace::SiteId, std::int64_t> ns_by_place;
  for (const Collective& each : rank.collectives)
    ns_by_place[rank.attribution.of(each.span).place] += exposed.overlap_ns(each.time);
  std::map<std::string, std::int64_t> by_name;
  for (const auto& [place, ns] : ns_by_place) {
    if (ns > 0) by_name[rank.place_name(place)] += ns;
  }
  return by_name;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Coverage exposed = rank.activity[Part::communication] & rank.paced;
  const std::int64_t exposed_ns = exposed.total_ns();
  const double share = share_of(exposed_ns, rank.paced.total_ns());
  if (exposed_ns == 0 || share < subject.thresholds[least_share]) return Clean{};

  const std::string name = most_exposed(rank, exposed);
  return Diagnosis{
      {.title = "Communication is not hidden behind compute",
       .summary = fmt::format("Nothing overlaps the collectives for {} ({}){}{}.",
                              per_step(rank, exposed_ns, format_duration), format_share(share),
                              name.empty() ? "" : ", most of all ", name),
       .location = location_of(rank, exposed),
       .fix = advice_for(name).for_trace(rank),
       .assumption = "Assumes that half of each transfer is hidden or not sent, and that ranks "
                     "still wait for each other.",
       .evidence = {{"share_of_step", share}},
       .places =
           weigh_places(exposed_by_location(rank, exposed), share, subject.thresholds[least_share]),
       .observed_ns = exposed_ns},
      halve_transfers(rank)};
}

void explain_waiting(const RankReport& figures, Finding& finding) {
  const RankCommunication& rank = figures.communication;
  if (rank.matched == 0) {
    finding.summary += " That includes waiting for other ranks, which only their traces can show.";
    finding.assumption =
        "Assumes that collectives take half as long, which is too hopeful if they mostly wait for "
        "a late rank.";
    return;
  }
  const double share = share_of(rank.waiting_ns, rank.waiting_ns + rank.transfer_ns);
  finding.evidence.emplace_back("waiting_share", share);
  finding.summary +=
      fmt::format(" {} of their time is waiting for other ranks", format_share(share));
  if (rank.waiting_ns <= rank.transfer_ns) {
    finding.summary += '.';
    return;
  }
  finding.summary += fmt::format(", most of all for rank {}.", rank.waited_for.front().rank);
  finding.fix = fmt::format(
      "Speed up rank {}, which the others wait for: a faster transfer will not shorten a wait.",
      rank.waited_for.front().rank);
}

}  // namespace

Rule exposed_communication_rule() {
  return {.name = "exposed-communication",
          .needs = {Need::detail, Need::collectives, Need::gpu_idle_time},
          .thresholds = {least_share},
          .applies = may_communicate,
          .check = check,
          .amend = explain_waiting};
}

}  // namespace stepscope::analyzer
