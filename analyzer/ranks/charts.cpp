#include "analyzer/ranks/charts.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace stepscope::analyzer {

void drop_most_charts(std::vector<RankReport*>& ranks) {
  std::set<const RankReport*> spared;
  const auto spare_lowest = [&](auto figure) {
    std::ranges::sort(ranks, {},
                      [&](const RankReport* rank) { return std::pair{figure(*rank), rank->rank}; });
    spared.insert(ranks.begin(),
                  ranks.begin() + std::ssize(ranks | std::views::take(most_ranks_with_charts / 2)));
  };
  spare_lowest(
      [](const RankReport& rank) { return -rank.step_times.value_or(StepTimes{}).median_ns; });
  spare_lowest([](const RankReport& rank) {
    return rank.parts.steady_ns[Part::communication] / std::max<std::int64_t>(rank.steady_steps, 1);
  });
  for (RankReport* rank : ranks) {
    if (spared.contains(rank)) continue;
    rank->timeline = {};
    rank->machine_curves = std::vector<MachineCurve>{};
    for (MemoryUse& use : rank->memory) use.curve = std::vector<MemorySample>{};
  }
  std::erase_if(ranks, [&](const RankReport* rank) { return !spared.contains(rank); });
}

}  // namespace stepscope::analyzer
