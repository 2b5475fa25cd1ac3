#pragma once

#include <optional>

#include "viewer/model/call_tree.h"

namespace stepscope::viewer {

// A call tree from the top down. A click zooms to a node, and one on a node above it zooms out.
class FlameGraph {
 public:
  FlameGraph(const Document& document, CallTree tree)
      : document_{document}, tree_{std::move(tree)} {}

  // Returns the site of the node that was double-clicked.
  std::optional<trace::SiteId> draw();

 private:
  struct Placed {
    std::size_t node;
    float left;
    float width;
    float top;
  };

  // Returns whether the pointer is over it.
  bool draw_node(const Placed& placed) const;

  const Document& document_;
  CallTree tree_;
  std::size_t zoomed_ = 0;
};

}  // namespace stepscope::viewer
