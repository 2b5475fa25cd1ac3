#include "analyzer/savings.h"

#include <algorithm>
#include <cmath>
#include <deque>

namespace stepscope::analyzer {

Scenarios::Scenarios(const LinkedRank& rank, const Graph& graph,
                     const std::map<std::size_t, Edit>& edits)
    : periods{rank.periods.size()} {
  const auto under = [&](const Edit& edit) {
    return std::make_shared<const PackedSkeleton>(reduce(rank, graph, edit));
  };
  unchanged = under({});
  Edit so_far;
  for (const auto& [rule, edit] : edits) {
    so_far.add(edit);
    const Shared alone = under(edit);
    fixes.emplace(rule, Fix{alone, fixes.empty() ? alone : under(so_far)});
  }
}

Replayed JobSavings::replay(auto&& choose, const std::set<std::size_t>& punctual) const {
  std::deque<Skeleton> unpacked;
  std::vector<const Skeleton*> skeletons;
  for (const Scenarios& rank : scenarios_)
    skeletons.push_back(&unpacked.emplace_back(choose(rank)->unpack()));
  return replay_job(schedules_, skeletons, punctual);
}

JobSavings::JobSavings(std::span<const RankSchedule> schedules,
                       std::span<const Scenarios> scenarios, std::set<std::size_t> stragglers)
    : schedules_{schedules}, scenarios_{scenarios}, stragglers_{std::move(stragglers)} {
  unchanged_ = replay([](const Scenarios& rank) { return rank.unchanged; }, {});
}

std::vector<std::int64_t> JobSavings::with_rules_before(std::size_t rule) const {
  return replay(
             [rule](const Scenarios& rank) {
               const auto next = rank.fixes.lower_bound(rule);
               return next == rank.fixes.begin() ? rank.unchanged
                                                 : std::prev(next)->second.after_earlier;
             },
             stragglers_)
      .total_ns;
}

// The replay only lets the others go ahead of the straggler. Once cured, it would keep their pace.
std::int64_t JobSavings::saved_by_others(std::size_t straggler,
                                         std::span<const std::int64_t> before_ns,
                                         std::span<const std::int64_t> after_ns) const {
  const auto periods = [this](std::size_t rank) {
    return static_cast<double>(scenarios_[rank].periods);
  };
  double saved_ns = 0;
  double count = 0;
  for (std::size_t rank = 0; rank < scenarios_.size(); ++rank) {
    if (stragglers_.contains(rank)) continue;
    saved_ns += static_cast<double>(before_ns[rank] - after_ns[rank]);
    count += periods(rank);
  }
  return count == 0 ? 0 : std::llround(saved_ns / count * periods(straggler));
}

std::int64_t JobSavings::of_straggler(std::size_t rank) const {
  return std::max<std::int64_t>(saved_by_others(rank, unchanged_.total_ns, with_rules_before(0)),
                                0);
}

std::vector<Saving> JobSavings::of_rule(std::size_t rule) const {
  const std::vector<std::int64_t> alone_ns =
      replay(
          [rule](const Scenarios& rank) {
            return rank.fixes.contains(rule) ? rank.fixes.at(rule).alone : rank.unchanged;
          },
          {})
          .total_ns;
  const std::vector<std::int64_t> before_ns = with_rules_before(rule);
  const std::vector<std::int64_t> after_ns = with_rules_before(rule + 1);
  std::vector<Saving> savings;
  for (std::size_t rank = 0; rank < scenarios_.size(); ++rank) {
    const std::int64_t added_ns = stragglers_.contains(rank)
                                      ? saved_by_others(rank, before_ns, after_ns)
                                      : before_ns[rank] - after_ns[rank];
    const std::int64_t most_ns =
        std::max<std::int64_t>(unchanged_.total_ns[rank] - alone_ns[rank], 0);
    savings.push_back(
        {.own_ns = std::clamp<std::int64_t>(added_ns, 0, most_ns), .alone_ns = most_ns});
  }
  return savings;
}

std::vector<std::int64_t> JobSavings::of_what_if(std::size_t question) const {
  std::vector<std::int64_t> saved_ns =
      replay([question](const Scenarios& rank) { return rank.what_ifs[question]; }, {}).total_ns;
  for (std::size_t rank = 0; rank < saved_ns.size(); ++rank)
    saved_ns[rank] = unchanged_.total_ns[rank] - saved_ns[rank];
  return saved_ns;
}

}  // namespace stepscope::analyzer
