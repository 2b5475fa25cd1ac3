#include "viewer/model/rank_grid.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>
#include <span>

#include "base/statistics.h"

namespace stepscope::viewer {
namespace {

using Row = std::vector<std::optional<RankGrid::Cell>>;

void choose_scale(RankGrid& grid) {
  std::vector<std::int64_t> steady_ns;
  for (const auto& cell : grid.rows | std::views::join) {
    if (cell && !cell->is_warmup) steady_ns.push_back(cell->ns);
  }
  if (steady_ns.empty()) return;
  grid.lowest_ns = std::ranges::min(steady_ns);
  grid.highest_ns = std::ranges::max(steady_ns);
  // A scale that spans next to nothing would make noise look like a difference.
  grid.lowest_ns = std::min(grid.lowest_ns, grid.highest_ns - (grid.highest_ns / 5));
}

std::vector<std::int64_t> step_numbers(const analyzer::Report& report) {
  std::vector<std::int64_t> numbers;
  for (const analyzer::RankReport& rank : report.ranks) {
    for (const trace::Step& step : rank.steps) numbers.push_back(step.number);
  }
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
  return numbers;
}

Row row_of_steps(const analyzer::Report& report, std::size_t place,
                 std::optional<analyzer::Part> part, std::span<const std::int64_t> columns) {
  const analyzer::RankReport& rank = report.ranks[place];
  if (columns.empty()) {
    const auto& parts_ns = rank.parts.steady_ns;
    return {RankGrid::Cell{part ? parts_ns[*part] : std::reduce(parts_ns.begin(), parts_ns.end()),
                           place}};
  }
  Row row(columns.size());
  for (std::uint32_t at = 0; at < rank.steps.size(); ++at) {
    const trace::Step& step = rank.steps[at];
    if (part && !step.has_detail) continue;
    const RankGrid::Cell own{part ? rank.parts.by_step[at][*part] : rank.step_facts[at].cost_ns(),
                             place, at, at < rank.warmup_steps};
    auto& cell = row[std::ranges::upper_bound(columns, step.number) - columns.begin() - 1];
    if (!cell || own.ns > cell->ns) cell = own;
  }
  return row;
}

std::vector<Row> joined(const std::vector<Row>& rows, std::size_t per_row) {
  std::vector<Row> fewer((rows.size() + per_row - 1) / per_row, Row(rows.front().size()));
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    std::vector<std::int64_t> all_ns;
    for (const Row& row : rows) {
      if (row[column]) all_ns.push_back(row[column]->ns);
    }
    if (all_ns.empty()) continue;
    const std::int64_t median_ns = lower_median(std::move(all_ns));
    const auto distance = [&](const std::optional<RankGrid::Cell>& cell) {
      return cell ? std::abs(cell->ns - median_ns) : -1;
    };
    for (std::size_t at = 0; at < rows.size(); ++at) {
      auto& shown = fewer[at / per_row][column];
      if (distance(rows[at][column]) > distance(shown)) shown = rows[at][column];
    }
  }
  return fewer;
}

}  // namespace

RankGrid grid_of_steps(const analyzer::Report& report, std::optional<analyzer::Part> part,
                       std::size_t most_columns, std::size_t most_rows) {
  RankGrid grid;
  const std::vector<std::int64_t> numbers = step_numbers(report);
  const std::size_t per_column = (numbers.size() + most_columns - 1) / most_columns;
  for (std::size_t at = 0; at < numbers.size(); at += per_column)
    grid.columns.push_back(numbers[at]);

  const std::size_t per_row = (report.ranks.size() + most_rows - 1) / most_rows;
  for (std::size_t place = 0; place < report.ranks.size(); ++place) {
    grid.rows.push_back(row_of_steps(report, place, part, grid.columns));
    if (place % per_row == 0) grid.first_ranks.push_back(report.ranks[place].rank);
  }
  if (per_row > 1) grid.rows = joined(grid.rows, per_row);
  choose_scale(grid);
  return grid;
}

RankGrid grid_of_waits(const analyzer::Report& report) {
  RankGrid grid;
  for (const analyzer::RankReport& rank : report.ranks) grid.columns.push_back(rank.rank);
  grid.first_ranks = grid.columns;
  for (std::size_t place = 0; place < report.ranks.size(); ++place) {
    Row& row = grid.rows.emplace_back(grid.columns.size());
    for (const auto& [other, ns] : report.ranks[place].communication.waited_for) {
      const auto column = std::ranges::find(grid.columns, other);
      if (column != grid.columns.end())
        row[column - grid.columns.begin()] = RankGrid::Cell{ns, place};
    }
  }
  choose_scale(grid);
  grid.lowest_ns = 0;
  return grid;
}

RankGrid grid_of_ranks(const analyzer::Report& report,
                       std::int64_t analyzer::RankCommunication::* figure) {
  const std::vector<analyzer::RankReport>& ranks = report.ranks;
  // A missing rank leaves a gap, unless most are missing.
  const bool has_gaps = ranks.front().rank >= 0 && ranks.back().rank < 2 * std::ssize(ranks);
  const std::size_t count = has_gaps ? ranks.back().rank + 1 : ranks.size();
  const std::size_t width = std::bit_ceil(static_cast<std::size_t>(std::ceil(std::sqrt(count))));
  RankGrid grid{.columns = std::vector<std::int64_t>(width)};
  std::iota(grid.columns.begin(), grid.columns.end(), 0);
  for (std::size_t first = 0; first < count; first += width) {
    grid.first_ranks.push_back(has_gaps ? static_cast<std::int64_t>(first) : ranks[first].rank);
    grid.rows.emplace_back(width);
  }
  for (std::size_t place = 0; place < ranks.size(); ++place) {
    const std::size_t at = has_gaps ? ranks[place].rank : place;
    grid.rows[at / width][at % width] = RankGrid::Cell{ranks[place].communication.*figure, place};
  }
  choose_scale(grid);
  return grid;
}

}  // namespace stepscope::viewer
