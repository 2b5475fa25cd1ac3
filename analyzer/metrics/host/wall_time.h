#pragma once

#include <optional>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "analyzer/metrics/host/host_figures.h"

namespace stepscope::analyzer {

// From the start of the process to its end, or as far as the trace or the range of steps reaches.
std::optional<WallTime> wall_time(const LinkedRank& rank);

std::vector<Setting> settings_of(const LinkedRank& rank);

}  // namespace stepscope::analyzer
