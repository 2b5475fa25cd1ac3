// What a run with detail in only some steps shows of a leak.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analyzer/metrics/memory/memory.h"
#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

// Steps from all over the run whose live memory at their end is known, with or without detail.
// Empty if the recorder has marked none, or a long stretch has none.
std::vector<MemoryPeriod> periods_with_exact_ends(const Subject& subject, const MemoryUse& use);

// The makers whose blocks stay, the most first, with what each adds in a step. Only the steps with
// detail tell makers, so it is nothing if the periods span none.
std::optional<std::vector<Holding>> kept_in_each_step(const LinkedRank& rank, const MemoryUse& use,
                                                      std::span<const MemoryPeriod> periods,
                                                      std::int64_t leaked_bytes_per_step);

}  // namespace stepscope::analyzer
