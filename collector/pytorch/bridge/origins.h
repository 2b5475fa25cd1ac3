// Finds the forward operator of a node of autograd's graph.
#pragma once

#include <stepscope/probe.h>

#include <cstdint>
#include <vector>

namespace stepscope::bridge {

// Each thread numbers the nodes that it makes.
struct NodeId {
  std::uint64_t thread = 0;
  std::int64_t number = -1;
};

// Remembers the latest nodes, far more than the graph of one step has.
class Origins {
 public:
  // An operator is told the number of the next node, so the last to be told it made that node.
  void remember(NodeId node, const stepscope_origin& origin) { slot_of(node) = {node, origin}; }

  // All zero if it is not known.
  stepscope_origin find(NodeId node) {
    const Slot& slot = slot_of(node);
    const bool is_it = slot.node.thread == node.thread && slot.node.number == node.number;
    return is_it ? slot.origin : stepscope_origin{};
  }

 private:
  struct Slot {
    NodeId node;
    stepscope_origin origin{};
  };

  Slot& slot_of(NodeId node) {
    return slots_[(node.thread * 40'503 + node.number) % slots_.size()];
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1 << 17);
};

}  // namespace stepscope::bridge
