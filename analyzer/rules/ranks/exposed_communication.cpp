// Collectives that no compute overlaps.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/ranks/transfer_cures.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Of step time.
constexpr Threshold least_share{"exposed-communication-share", 0.1};
// Of the exposed time. Not to send at all is the surer cure, so it need not be the larger.
constexpr double least_needless_part = 0.2;

TransferCure choose_cure(const Transfers& transfers, const RankReport& figures,
                         std::int64_t exposed_ns) {
  std::vector<TransferCure> cures = find_needless_transfers(transfers, figures);
  const auto best = std::ranges::max_element(
      cures, {}, [](const TransferCure& cure) { return cure.edit.gain_ns(); });
  if (best != cures.end() && share_of(best->edit.gain_ns(), exposed_ns) >= least_needless_part)
    return std::move(*best);
  return shorten_transfers(transfers);
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const auto is_enough = [&](std::int64_t ns) {
    return ns > 0 && share_of(ns, rank.paced.total_ns()) >= subject.thresholds[least_share];
  };
  std::int64_t exposed_ns = rank.activity[Part::communication].overlap_ns(rank.paced);
  if (rank.collectives.empty() || !is_enough(exposed_ns)) return Clean{};
  const Transfers transfers{rank};
  const std::int64_t stage_ns = transfers.stage_transfer_ns();
  std::map<std::string_view, std::int64_t> ns_by_name;
  for (const Transfer& each : transfers.all) {
    if (each.is_steady) exposed_ns -= each.exposed_ns - blamed_ns(each, stage_ns);
    ns_by_name[each.kind->name] += blamed_ns(each, stage_ns);
  }
  if (!is_enough(exposed_ns) || std::ranges::all_of(transfers.all, &Transfer::is_redundant))
    return Clean{};

  TransferCure cure = choose_cure(transfers, subject.figures, exposed_ns);
  if (cure.is_last_resort && !is_enough(exposed_ns * 2 / 5)) return Clean{};
  std::map<std::string, std::int64_t> ns_by_location;
  for (const Transfer* each : cure.subjects)
    ns_by_location[transfers.location(*each)] += blamed_ns(*each, stage_ns);
  const double share = share_of(exposed_ns, rank.paced.total_ns());
  return Diagnosis{
      {.title = "Communication is not hidden behind compute",
       .summary = fmt::format("Nothing overlaps the collectives for {} ({}), most of all {}.{}{}",
                              per_step(rank, exposed_ns, format_duration), format_share(share),
                              costliest_of(ns_by_name), cure.observation.empty() ? "" : " ",
                              cure.observation),
       .location = costliest_of(ns_by_location),
       .fix = std::move(cure.fix),
       .assumption = std::move(cure.assumption),
       .evidence = {{"share_of_step", share}, {"cause", std::string{cure.cause}}},
       .places = weigh_places(ns_by_location, share, subject.thresholds[least_share]),
       .observed_ns = exposed_ns,
       .doubt = cure.doubt},
      std::move(cure.edit).finish()};
}

void explain_waiting(const RankReport& figures, Finding& finding) {
  const RankCommunication& rank = figures.communication;
  if (rank.matched == 0 || rank.unexplained_ns > rank.total_ns / 4) {
    if (rank.matched > 0)
      finding.fix =
          "Give the traces of all ranks, to see if one is late. If none is: " + finding.fix;
    finding.summary += " That includes waiting for other ranks, which only their traces can show.";
    finding.assumption += " That is too hopeful if the collectives mostly wait for a late rank.";
    return;
  }
  const double share = share_of(rank.waiting_ns, rank.waiting_ns + rank.transfer_ns);
  finding.evidence.emplace_back("waiting_share", share);
  finding.summary +=
      fmt::format(" {} of their time is waiting for other ranks", format_share(share));
  // The wait only moves to the next collective, unless the fix does away with all that make it.
  const std::int64_t saving_ns =
      finding.saving_alone_ns_per_step.value_or(0) * figures.steady_steps;
  if (rank.waiting_ns <= rank.transfer_ns || !rank.held_up_by ||
      4 * saving_ns > finding.observed_ns) {
    finding.summary += '.';
    return;
  }
  finding.summary += fmt::format(", most of all for rank {}.", *rank.held_up_by);
  finding.fix = fmt::format(
      "Speed up rank {}, which the others wait for: a faster transfer will not shorten a wait.",
      *rank.held_up_by);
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
