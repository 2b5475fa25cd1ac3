// The data of the heat maps of ranks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/report.h"

namespace stepscope::viewer {

struct RankGrid {
  struct Cell {
    std::int64_t ns = 0;
    std::size_t rank = 0;               // In the report's ranks.
    std::optional<std::uint32_t> step;  // In its rank's steps.
    bool is_warmup = false;
  };

  std::vector<std::int64_t> columns;  // Their numbers. None if no rank has steps: one column then.
  std::vector<std::int64_t> first_ranks;  // Of each row.
  std::vector<std::vector<std::optional<Cell>>> rows;
  // The ends of the colour scale. Warm-up would flatten the rest, and may lie beyond them.
  std::int64_t lowest_ns = 0;
  std::int64_t highest_ns = 0;
};

// The time of each step, or of one part of it. Steps that share a column show their highest. Ranks
// that share a row show the one that is furthest from the median of all, on either side.
RankGrid grid_of_steps(const analyzer::Report& report, std::optional<analyzer::Part> part,
                       std::size_t most_columns, std::size_t most_rows);

// How long each rank waited for each of the few that it waited for most.
RankGrid grid_of_waits(const analyzer::Report& report);

// One cell for each rank, in rows of a power of two, so that nodes and groups show as patterns.
RankGrid grid_of_ranks(const analyzer::Report& report,
                       std::int64_t analyzer::RankCommunication::* figure);

}  // namespace stepscope::viewer
