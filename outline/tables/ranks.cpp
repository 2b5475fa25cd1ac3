#include "outline/tables/ranks.h"

#include <algorithm>
#include <array>
#include <set>

#include "analyzer/rules/rule.h"
#include "outline/tables/cells.h"

namespace stepscope::outline {
namespace {

using analyzer::RankReport;
using analyzer::Report;
using Ranks = std::vector<const RankReport*>;

std::int64_t step_ns(const RankReport& rank) {
  return rank.step_times.value_or(analyzer::StepTimes{}).median_ns;
}

std::int64_t waiting_ns(const RankReport& rank) { return rank.communication.waiting_ns; }

std::int64_t peak_bytes(const RankReport& rank) {
  return rank.memory.empty() ? 0 : rank.memory.front().peak.total_bytes;
}

struct Extreme {
  std::string_view of_first;
  std::string_view of_others;
  std::int64_t (*figure)(const RankReport&);
};

constexpr auto extremes = std::to_array<Extreme>({
    {"begins most waits", "begins waits",
     [](const RankReport& rank) { return rank.communication.caused_waiting_ns; }},
    {"slowest", "slow", step_ns},
    {"most waited for", "waited for",
     [](const RankReport& rank) { return rank.communication.kept_waiting_ns; }},
    {"most memory", "much memory", peak_bytes},
    {"waits most", "waits", waiting_ns},
});

Ranks highest_first(const Report& report, auto figure) {
  Ranks ranks;
  ranks.reserve(report.ranks.size());
  for (const RankReport& rank : report.ranks) ranks.push_back(&rank);
  std::ranges::stable_sort(ranks, std::ranges::greater{},
                           [&](const RankReport* rank) { return figure(*rank); });
  return ranks;
}

Ranks standing_out(const Report& report, const Extreme& extreme) {
  constexpr double least_ratio = 1.05;  // To the median.
  constexpr double least_share = 0.25;  // Of how far the first is above the median.
  Ranks ranks = highest_first(report, extreme.figure);
  const auto median = static_cast<double>(extreme.figure(*ranks[ranks.size() / 2]));
  const auto first = static_cast<double>(extreme.figure(*ranks.front()));
  const double least = std::max(least_ratio * median, median + least_share * (first - median));
  std::erase_if(ranks, [&](const RankReport* rank) {
    return static_cast<double>(extreme.figure(*rank)) <= least;
  });
  return ranks;
}

// Ranks that wait for each other take equally long, so their waits tell more than their steps.
const RankReport* typical_rank(const Report& report) {
  const auto figures = [](const RankReport& rank) {
    return std::pair{waiting_ns(rank), step_ns(rank)};
  };
  return highest_first(report, figures)[report.ranks.size() / 2];
}

// A rank that is chosen twice keeps its first reason.
class Choice {
 public:
  explicit Choice(std::size_t most) : most_{most} {}

  void add(const RankReport* rank, std::string_view reason) {
    if (ranks.size() < most_ && known_.insert(rank).second) ranks.push_back({rank, reason});
  }

  void add_blamed(const Report& report) {
    for (const analyzer::Finding& finding : report.findings) {
      const analyzer::Rule* rule = analyzer::find_rule(finding.rule);
      if (rule == nullptr || rule->check_job == nullptr) continue;
      const auto rank = std::ranges::find(report.ranks, finding.rank, &RankReport::rank);
      if (rank != report.ranks.end()) add(&*rank, rule->name);
    }
  }

  void add_extremes(const Report& report) {
    std::array<Ranks, extremes.size()> orders;
    std::ranges::transform(extremes, orders.begin(),
                           [&](const Extreme& extreme) { return standing_out(report, extreme); });
    for (std::size_t place = 0; place < most_; ++place) {
      for (std::size_t at = 0; at < orders.size(); ++at) {
        if (place >= orders.at(at).size()) continue;
        add(orders.at(at)[place],
            place == 0 ? extremes.at(at).of_first : extremes.at(at).of_others);
      }
    }
  }

  std::vector<NotableRank> ranks;

 private:
  std::size_t most_;
  std::set<const RankReport*> known_;
};

}  // namespace

std::vector<NotableRank> notable_ranks(const Report& report, std::size_t most) {
  Choice choice{most};
  if (report.ranks.size() > most) {
    choice.add_blamed(report);
    const RankReport* featured = featured_rank(report);
    choice.add(featured, featured->step_times ? "slowest" : "");
    choice.add(typical_rank(report), "typical");
    choice.add_extremes(report);
  }
  for (const RankReport& rank : report.ranks) choice.add(&rank, "");
  return std::move(choice.ranks);
}

Table ranks_table(const Report& report, std::size_t max_rows) {
  if (report.ranks.size() < 2) return {};
  Table table{{"Rank", "Steps", "Median", "GPU busy", "Communication", "Peak memory"}};
  const bool shows_all = report.ranks.size() <= max_rows;
  if (!shows_all) table.headers.emplace_back("Shown as");
  for (const auto& [rank, reason] : notable_ranks(report, max_rows)) {
    const auto on_gpus = [&devices = rank->devices](auto field) {
      return devices.empty() ? std::nullopt : std::optional{sum_of(devices, field)};
    };
    table.rows.push_back({
        rank_number(rank->rank),
        count(std::ssize(rank->steps)),
        time(rank->step_times ? std::optional{step_ns(*rank)} : std::nullopt),
        time(on_gpus(&analyzer::DeviceUse::busy_ns)),
        time(on_gpus(&analyzer::DeviceUse::communication_ns)),
        bytes(rank->memory.empty() ? std::nullopt : std::optional{peak_bytes(*rank)}),
    });
    if (!shows_all) table.rows.back().push_back({reason.empty() ? "-" : std::string{reason}});
  }
  table.rows_left_out = report.ranks.size() - table.rows.size();
  return without_empty_columns(std::move(table));
}

Cell rank_number(std::int64_t rank) { return {std::to_string(rank), static_cast<double>(rank)}; }

}  // namespace stepscope::outline
