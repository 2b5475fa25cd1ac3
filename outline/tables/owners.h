#pragma once

#include "outline/outline.h"

namespace stepscope::outline {

Table phases_table(const analyzer::RankReport& rank);
Table modules_table(const analyzer::RankReport& rank);
// Its last row is all that the others leave, so the rows add up to the step.
Table lines_table(const analyzer::RankReport& rank, std::size_t max_rows);

}  // namespace stepscope::outline
