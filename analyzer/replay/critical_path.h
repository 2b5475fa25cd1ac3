#pragma once

#include <functional>
#include <vector>

#include "analyzer/replay/graph.h"

namespace stepscope::analyzer {

struct PathLink {
  Interval time;
  Edge edge;
};

// The chain of edges that decided when each period ended, in order, cut to the periods.
std::vector<PathLink> find_critical_path(const Graph& graph);
// Visits the same from last to first, and keeps none.
void walk_critical_path(const Graph& graph, const std::function<void(const PathLink&)>& visit);

}  // namespace stepscope::analyzer
