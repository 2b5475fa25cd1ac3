// The table of ranks, and which ranks to show where there is no room for all.
#pragma once

#include <string_view>
#include <vector>

#include "outline/outline.h"

namespace stepscope::outline {

struct NotableRank {
  const analyzer::RankReport* rank;
  std::string_view reason;  // "slowest". Empty where all ranks are shown.
};

// All ranks in order, if there are no more than `most`. Or else those that findings about the job
// name, a typical one, in turns those that stand out in each figure, and then the first.
std::vector<NotableRank> notable_ranks(const analyzer::Report& report, std::size_t most);

// It has no rows for a single rank.
Table ranks_table(const analyzer::Report& report, std::size_t max_rows);

// As --rank takes it, with no comma in its thousands.
Cell rank_number(std::int64_t rank);

}  // namespace stepscope::outline
