#include <fmt/format.h>

#include <algorithm>

#include "outline/tables/cells.h"
#include "outline/tables/ranks.h"

namespace stepscope::outline {
namespace {

using analyzer::RankReport;

Cell split_time(const analyzer::CollectiveTime& sum, std::int64_t ns) {
  return time(sum.matched > 0 ? std::optional{ns} : std::nullopt);
}

Table waits_table(const analyzer::Report& report, std::size_t max_rows) {
  Table table{{"Rank", "Waiting", "Transfer", "Most for rank", "Others wait for it",
               "Critical path", "Clock skew"}};
  const auto is_matched = [](const RankReport& rank) { return rank.communication.matched > 0; };
  if (std::ranges::none_of(report.ranks, is_matched)) return table;
  const std::int64_t path_ns = sum_of(report.ranks, &RankReport::job_path_ns);
  for (const NotableRank& notable : notable_ranks(report, max_rows)) {
    const RankReport& rank = *notable.rank;
    const analyzer::RankCommunication& own = rank.communication;
    table.rows.push_back(
        {rank_number(rank.rank), split_time(own, own.waiting_ns), split_time(own, own.transfer_ns),
         own.waited_for.empty() ? Cell{"-"} : rank_number(own.waited_for.front().rank),
         split_time(own, own.kept_waiting_ns),
         report.ranks.size() > 1 ? share(rank.job_path_ns, path_ns) : Cell{"-"},
         time(own.clock_skew_ns)});
  }
  table.rows_left_out = report.ranks.size() - table.rows.size();
  return table;
}

Table collectives_table(const analyzer::JobFigures& job) {
  Table table{{"Collective", "Time", "Calls", "Size"}};
  const bool is_split = sum_of(job.collectives, &analyzer::CollectiveTotal::matched) > 0;
  if (is_split) {
    table.headers.front() += ", on all ranks";
    table.headers.insert(table.headers.end(), {"Waiting", "Transfer"});
  }
  for (const analyzer::CollectiveTotal& each : job.collectives) {
    std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{
        {each.group.empty() ? each.name : fmt::format("{} in group {}", each.name, each.group)},
        time(each.total_ns),
        count(each.count),
        bytes(each.bytes)});
    if (is_split)
      row.insert(row.end(),
                 {split_time(each, each.waiting_ns), split_time(each, each.transfer_ns)});
  }
  return table;
}

}  // namespace

std::vector<Table> job_tables(const analyzer::Report& report, std::size_t max_rows) {
  std::vector<Table> tables{ranks_table(report, max_rows), waits_table(report, max_rows),
                            first_rows(collectives_table(report.job), max_rows)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace stepscope::outline
