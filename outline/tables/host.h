#pragma once

#include "outline/outline.h"

namespace stepscope::outline {

// Its last row is all that the others leave, so the rows add up to the step.
Table python_table(const analyzer::RankReport& rank, std::size_t max_rows);
Table machine_table(const analyzer::RankReport& rank);
Table settings_table(const analyzer::RankReport& rank);

}  // namespace stepscope::outline
