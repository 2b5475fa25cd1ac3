#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "analyzer/link/steps/step_table.h"

namespace stepscope::analyzer {

// How much longer the steps with detail take than those near them that have none. Nothing if either
// kind is too few, or if their noise hides the answer.
std::optional<std::int64_t> measure_detail_ns(std::span<const StepFacts> steps);

}  // namespace stepscope::analyzer
