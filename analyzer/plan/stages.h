// Makes a plan of the findings, and of what their fixes give one after another.
//
// A fix that adds more than the one before it either is independent of that one, and goes ahead of
// it, or needs it, and joins its stage. So stages come largest first, and whoever makes the first
// few gets the sum of their savings.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/plan/savings.h"
#include "analyzer/report.h"

namespace stepscope::analyzer {

// `replayed` is in the order of the replay, and by the report's ranks. Fills in the plan and the
// findings' savings, joins findings of one cause, and sorts them. `only_rank` sets the pace if
// given.
void make_plan(const std::vector<Savings>& replayed, std::optional<std::int64_t> only_rank,
               Report& report);

}  // namespace stepscope::analyzer
