#include "viewer/model/job_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "analyzer/units.h"
#include "trace/model/rank_set.h"

namespace stepscope::viewer {

using analyzer::RankReport;

std::string name_with_host(const RankReport& rank) {
  const std::string& host = rank.communication.host;
  return fmt::format("Rank {}{}{}", rank.rank, host.empty() ? "" : " on ", host);
}

std::string groups_line(const analyzer::JobFigures& job, const RankReport& rank) {
  std::vector<std::string> groups;
  for (const analyzer::Dimension& dimension : job.shape) {
    const auto own = std::ranges::find_if(dimension.groups, [&](const std::string& text) {
      return trace::RankSet::parse(text).value_or(trace::RankSet{}).contains(rank.rank);
    });
    if (own == dimension.groups.end()) continue;
    groups.push_back(fmt::format("{}{} {}", dimension.is_sharded ? "sharded " : "",
                                 trace::name_of(dimension.axis), *own));
  }
  if (groups.empty()) return {};
  return fmt::format("{} is in these groups: {}.", name_with_host(rank), fmt::join(groups, "; "));
}

std::string origins_line(const analyzer::Report& report) {
  constexpr std::size_t most_named = 3;
  constexpr double least_share = 0.05;
  constexpr double least_ratio = 1.5;  // To an even share.
  std::vector<std::pair<std::int64_t, const RankReport*>> origins;
  std::int64_t all_ns = 0;
  for (const RankReport& rank : report.ranks) {
    origins.emplace_back(rank.communication.caused_waiting_ns, &rank);
    // What may have begun with a missing rank must not raise the share of another.
    all_ns += rank.communication.caused_waiting_ns + rank.communication.unexplained_ns;
  }
  std::ranges::sort(origins, std::ranges::greater{});
  std::vector<std::string> sentences;
  for (const auto& [ns, rank] : origins | std::views::take(most_named)) {
    const double share = analyzer::share_of(ns, all_ns);
    if (share < std::max(least_share, least_ratio / static_cast<double>(origins.size()))) break;
    sentences.push_back(fmt::format("{} began {} of the waiting.", name_with_host(*rank),
                                    analyzer::format_share(share)));
  }
  return fmt::to_string(fmt::join(sentences, " "));
}

}  // namespace stepscope::viewer
