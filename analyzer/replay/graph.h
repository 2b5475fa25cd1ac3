// What had to happen before what, on one rank.
//
// A node is a moment, and comes as soon as all of its edges allow. Edges hold work and short
// latencies. A wait is never a delay on an edge: it is the slack between two edges of one node.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analyzer/link/linked_rank.h"
#include "analyzer/replay/profiler_cost.h"
#include "base/large_array.h"

namespace stepscope::analyzer {

using NodeIndex = std::uint32_t;

struct Edge {
  enum class Kind : std::uint8_t {
    latency,
    host_work,   // The loop, between the two nodes.
    gpu_work,    // `subject` is a GpuIndex.
    untraced,    // GPU work that has no record.
    collective,  // `subject` is in LinkedRank::collectives. It is its node's only edge.
    gpu_wait,    // A latency that an edit can unblock. `subject` is in LinkedRank::waits.
    next_batch,  // The time that the workers need for it. `subject` is in LinkedRank::waits.
  };

  Edge(NodeIndex source, std::int64_t ns = 0, Kind type = Kind::latency, std::uint32_t index = 0)
      : delay_ns{ns}, from{source}, kind{type}, subject{index} {}

  // In 16 bytes, since a kernel has about four.
  std::int64_t delay_ns;
  NodeIndex from;
  Kind kind : 3;
  std::uint32_t subject : 29;
};

// Edges only come from earlier nodes.
class Graph {
 public:
  static constexpr NodeIndex origin = 0;  // Time 0.

  // A period lasts until its GPU work has ended, and begins no sooner than the one before has.
  struct Period {
    NodeIndex begin = origin;
    NodeIndex end = origin;
  };

  void reserve(std::size_t nodes, std::size_t edges) {
    reserve_large(measured_ns_, nodes);
    reserve_large(edges_end_, nodes);
    reserve_large(edges_, edges);
  }

  NodeIndex add_node(std::int64_t measured_ns, std::span<const Edge> edges) {
    edges_.insert(edges_.end(), edges.begin(), edges.end());
    measured_ns_.push_back(measured_ns);
    edges_end_.push_back(static_cast<std::uint32_t>(edges_.size()));
    return size() - 1;
  }

  NodeIndex size() const { return static_cast<NodeIndex>(measured_ns_.size()); }
  std::int64_t measured_ns(NodeIndex node) const { return measured_ns_[node]; }
  std::span<const Edge> edges_to(NodeIndex node) const {
    if (node == origin) return {};
    return std::span{edges_}.subspan(edges_end_[node - 1], edges_end_[node] - edges_end_[node - 1]);
  }

  std::vector<Period> periods;  // One for each of LinkedRank::periods.
  ProfilerCost profiler;        // A replay takes it out of the loop's work.

 private:
  std::vector<std::int64_t> measured_ns_{0};
  std::vector<std::uint32_t> edges_end_{0};
  std::vector<Edge> edges_;
};

Graph build_graph(const LinkedRank& rank);

}  // namespace stepscope::analyzer
