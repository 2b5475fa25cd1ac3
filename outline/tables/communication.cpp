#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "outline/tables/cells.h"
#include "outline/tables/ranks.h"

namespace stepscope::outline {
namespace {

using analyzer::RankReport;

Cell split_time(const analyzer::CollectiveTime& sum, std::int64_t ns) {
  return time(sum.matched > 0 ? std::optional{ns} : std::nullopt);
}

Table waits_table(const analyzer::Report& report, std::size_t max_rows) {
  Table table{{"Rank", "Waiting", "Transfer", "Most for rank", "Waits that it began",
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
         split_time(own, own.caused_waiting_ns),
         report.ranks.size() > 1 ? share(rank.job_path_ns, path_ns) : Cell{"-"},
         time(own.clock_skew_ns)});
  }
  table.rows_left_out = report.ranks.size() - table.rows.size();
  return table;
}

// "all_reduce, tensor 0-7"
std::string name_with_group(const analyzer::CollectiveTotal& total) {
  if (total.ranks.empty())
    return total.group.empty() ? total.name
                               : fmt::format("{} in group {}", total.name, total.group);
  const bool has_axis = total.axis != analyzer::Axis::unknown;
  return fmt::format("{}, {} {}", total.name, has_axis ? trace::name_of(total.axis) : "ranks",
                     total.ranks);
}

// A large job has hundreds of groups along one axis. They share a row, with the lowest bandwidth.
std::vector<analyzer::CollectiveTotal> fold_like_groups(const analyzer::JobFigures& job) {
  constexpr std::size_t most_apart = 4;
  using Total = analyzer::CollectiveTotal;
  std::map<std::tuple<std::string_view, analyzer::Axis, std::optional<std::int64_t>>,
           std::vector<const Total*>>
      alike;
  for (const Total& each : job.collectives)
    alike[{each.name, each.axis, each.bytes}].push_back(&each);
  std::vector<Total> rows;
  for (const auto& [key, totals] : alike) {
    if (totals.size() <= most_apart) {
      for (const Total* each : totals) rows.push_back(*each);
      continue;
    }
    Total& sum = rows.emplace_back(*totals.front());
    sum.ranks = fmt::format("in {} groups", totals.size());
    for (const Total* each : std::span{totals}.subspan(1)) {
      for (const auto field : {&Total::count, &Total::total_ns, &Total::matched, &Total::waiting_ns,
                               &Total::transfer_ns})
        sum.*field += each->*field;
      sum.bus_bytes_per_second = std::min(sum.bus_bytes_per_second, each->bus_bytes_per_second);
    }
  }
  std::ranges::stable_sort(rows, std::ranges::greater{}, &Total::total_ns);
  return rows;
}

Table collectives_table(const analyzer::JobFigures& job, std::size_t max_rows) {
  Table table{{"Collective", "Time", "Calls", "Size", "Waiting", "Transfer", "Bus bandwidth"}};
  if (sum_of(job.collectives, &analyzer::CollectiveTotal::matched) > 0)
    table.headers.front() += ", on all ranks";
  for (const analyzer::CollectiveTotal& each : fold_like_groups(job)) {
    const auto& rate = each.bus_bytes_per_second;
    table.rows.push_back({{name_with_group(each)},
                          time(each.total_ns),
                          count(each.count),
                          bytes(each.bytes),
                          split_time(each, each.waiting_ns),
                          split_time(each, each.transfer_ns),
                          rate ? Cell{analyzer::format_rate(*rate, "B/s"), rate} : Cell{"-"}});
  }
  return without_empty_columns(first_rows(std::move(table), max_rows));
}

}  // namespace

std::vector<Table> job_tables(const analyzer::Report& report, std::size_t max_rows) {
  std::vector<Table> tables{ranks_table(report, max_rows), waits_table(report, max_rows),
                            collectives_table(report.job, max_rows)};
  std::erase_if(tables, [](const Table& table) { return table.rows.empty(); });
  return tables;
}

}  // namespace stepscope::outline
