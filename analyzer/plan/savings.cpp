#include "analyzer/plan/savings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

namespace stepscope::analyzer {
namespace {

Replayed replay(std::span<const RankSchedule> schedules, std::span<const Scenarios::Shared> packed,
                const std::set<std::size_t>& punctual) {
  std::deque<Skeleton> unpacked;
  std::vector<const Skeleton*> skeletons;
  for (const Scenarios::Shared& each : packed)
    skeletons.push_back(&unpacked.emplace_back(each->unpack()));
  return replay_job(schedules, skeletons, punctual);
}

}  // namespace

RankSchedule schedule_of(const LinkedRank& rank) {
  RankSchedule schedule;
  schedule.collectives.reserve(rank.collectives.size());
  for (const Collective& each : rank.collectives) schedule.collectives.push_back({each.time});
  return schedule;
}

Scenarios::Scenarios(const LinkedRank& rank, const Graph& graph,
                     const std::map<std::size_t, Edit>& edits, FixOrder& order)
    : periods{rank.periods.size()} {
  std::map<FixSet, Shared> skeletons;
  const auto with = [&](const FixSet& made) {
    Shared& known = skeletons[made];
    if (known) return known;
    Edit edit;
    for (const std::size_t rule : made) edit.add(edits.at(rule));
    return known = std::make_shared<const PackedSkeleton>(reduce(rank, graph, edit));
  };
  unchanged = with({});

  FixSet placed;
  FixSet unplaced;
  for (const auto& [rule, edit] : edits)
    (std::ranges::count(order, rule) > 0 ? placed : unplaced).insert(rule);
  if (!unplaced.empty()) {
    const RankSchedule alone = schedule_of(rank);
    std::map<FixSet, std::int64_t> times_ns;
    const auto time_with = [&](FixSet made) {
      made.insert(placed.begin(), placed.end());
      const auto [known, is_new] = times_ns.try_emplace(made);
      if (is_new) known->second = replay({&alone, 1}, std::array{with(made)}, {}).total_ns.front();
      return known->second;
    };
    std::ranges::copy(order_fixes(unplaced, time_with), std::back_inserter(order));
  }
  FixSet made;
  for (const std::size_t rule : order) {
    if (!edits.contains(rule)) continue;
    made.insert(rule);
    fixes.emplace(rule, Fix{with({rule}), with(made)});
  }
}

JobSavings::JobSavings(std::span<const RankSchedule> schedules,
                       std::span<const Scenarios> scenarios, std::set<std::size_t> stragglers)
    : schedules_{schedules}, scenarios_{scenarios}, stragglers_{std::move(stragglers)} {
  for (const Scenarios& rank : scenarios) as_measured_.push_back(rank.unchanged);
  unchanged_ = replay(schedules_, as_measured_, {});
}

Replayed JobSavings::as_recorded() const {
  std::vector<Scenarios::Shared> skeletons;
  for (const Scenarios& rank : scenarios_)
    skeletons.push_back(rank.as_recorded ? rank.as_recorded : rank.unchanged);
  return skeletons == as_measured_ ? unchanged_ : replay(schedules_, skeletons, {});
}

std::vector<std::int64_t> JobSavings::times_with(std::span<const Scenarios::Shared> skeletons,
                                                 const std::set<std::size_t>& punctual) const {
  return replay(schedules_, skeletons, punctual).total_ns;
}

// The replay only lets the others go ahead of a straggler. Once cured, it would keep their pace.
std::vector<std::int64_t> JobSavings::saved(std::span<const std::int64_t> before_ns,
                                            std::span<const std::int64_t> after_ns,
                                            const std::set<std::size_t>& punctual) const {
  std::vector<std::int64_t> saved_ns(scenarios_.size());
  double by_others_ns = 0;
  double their_periods = 0;
  for (std::size_t rank = 0; rank < saved_ns.size(); ++rank) {
    if (punctual.contains(rank)) continue;
    saved_ns[rank] = std::max<std::int64_t>(before_ns[rank] - after_ns[rank], 0);
    by_others_ns += static_cast<double>(saved_ns[rank]);
    their_periods += static_cast<double>(scenarios_[rank].periods);
  }
  if (their_periods == 0) return saved_ns;
  for (const std::size_t rank : punctual)
    saved_ns[rank] =
        std::llround(by_others_ns / their_periods * static_cast<double>(scenarios_[rank].periods));
  return saved_ns;
}

std::vector<std::int64_t> JobSavings::of_stragglers() const {
  return saved(unchanged_.total_ns, times_with(as_measured_, stragglers_), stragglers_);
}

std::vector<Savings> JobSavings::of_fixes(const FixOrder& order) const {
  std::vector<Savings> all;
  std::vector<Scenarios::Shared> so_far = as_measured_;
  std::vector<std::int64_t> before_ns =
      stragglers_.empty() ? unchanged_.total_ns : times_with(so_far, stragglers_);
  for (const std::size_t rule : order) {
    std::vector<Scenarios::Shared> alone = as_measured_;
    for (std::size_t rank = 0; rank < scenarios_.size(); ++rank) {
      const auto fix = scenarios_[rank].fixes.find(rule);
      if (fix == scenarios_[rank].fixes.end()) continue;
      alone[rank] = fix->second.alone;
      so_far[rank] = fix->second.after_earlier;
    }
    std::vector<std::int64_t> after_ns = times_with(so_far, stragglers_);
    all.push_back({rule, saved(before_ns, after_ns, stragglers_),
                   saved(unchanged_.total_ns, times_with(alone, {}), {})});
    before_ns = std::move(after_ns);
  }
  return all;
}

std::vector<std::int64_t> JobSavings::of_what_if(std::size_t question) const {
  std::vector<Scenarios::Shared> changed;
  for (const Scenarios& rank : scenarios_) changed.push_back(rank.what_ifs[question]);
  std::vector<std::int64_t> saved_ns = times_with(changed, {});
  for (std::size_t rank = 0; rank < saved_ns.size(); ++rank)
    saved_ns[rank] = unchanged_.total_ns[rank] - saved_ns[rank];
  return saved_ns;
}

}  // namespace stepscope::analyzer
