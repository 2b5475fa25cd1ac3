#pragma once

#include "analyzer/link/linked_rank.h"
#include "analyzer/metrics/host/host_figures.h"

namespace stepscope::analyzer {

PythonTime python_time(const LinkedRank& rank);

}  // namespace stepscope::analyzer
