#include "analyzer/replay/critical_path.h"

#include <algorithm>
#include <ranges>

namespace stepscope::analyzer {

void walk_critical_path(const Graph& graph, const std::function<void(const PathLink&)>& visit) {
  for (const auto& [begin, end] : graph.periods | std::views::reverse) {
    const std::int64_t begin_ns = graph.measured_ns(begin);
    std::int64_t until_ns = graph.measured_ns(end);
    for (NodeIndex node = end; until_ns > begin_ns && !graph.edges_to(node).empty();) {
      const Edge edge = std::ranges::max(graph.edges_to(node), {}, [&](const Edge& each) {
        return graph.measured_ns(each.from) + each.delay_ns;
      });
      const std::int64_t from_ns = std::clamp(graph.measured_ns(edge.from), begin_ns, until_ns);
      if (from_ns < until_ns) visit({{from_ns, until_ns}, edge});
      until_ns = from_ns;
      node = edge.from;
    }
  }
}

std::vector<PathLink> find_critical_path(const Graph& graph) {
  std::vector<PathLink> path;
  walk_critical_path(graph, [&](const PathLink& link) { path.push_back(link); });
  std::ranges::reverse(path);
  return path;
}

}  // namespace stepscope::analyzer
