#pragma once

#include <optional>

#include "viewer/model/rank_grid.h"

namespace stepscope::viewer {

struct HeatMapCell {
  std::size_t row;
  std::size_t column;
};

// Returns the cell under the pointer, if it has a value.
std::optional<HeatMapCell> draw_heat_map(const RankGrid& grid, const char* column_title,
                                         float height);

}  // namespace stepscope::viewer
