// What happened to each compiled function, for the three rules about the compiler.
#pragma once

#include <functional>
#include <vector>

#include "analyzer/rules/rule.h"
#include "trace/model/compile_accounts.h"

namespace stepscope::analyzer {

struct CompileHistory {
  CompiledFunction function;
  std::vector<Interval> recompiles;
  RecompileReason guard_at_limit;  // The one cause that a console log tells.
  // Its calls, in order, if the source has spans for them.
  std::vector<SpanIndex> compiled_calls;
  std::vector<SpanIndex> traced_calls;  // Those that made a graph.
  std::vector<SpanIndex> calls_past_limit;
  std::vector<SpanIndex> broken_calls;
};

// Those of the functions that pass the test, from the events in that time.
std::vector<CompileHistory> compile_histories(
    const LinkedRank& rank, const Interval& time,
    const std::function<bool(const CompiledFunction&)>& test, const Coverage& left_out = {});

// A limit that was hit or a break from before the chosen steps still holds in them.
Interval up_to_the_end(const LinkedRank& rank);

}  // namespace stepscope::analyzer
