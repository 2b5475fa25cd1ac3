#pragma once

#include <imgui.h>

#include <functional>
#include <optional>

#include "viewer/model/call_tree.h"

namespace stepscope::viewer {

// A call tree from the top down. A click zooms to a node, and one on a node above it zooms out.
class FlameGraph {
 public:
  // A node without a colour is a heading, such as a thread.
  using ColorOf = std::function<std::optional<ImU32>(std::size_t node)>;
  // Nodes.
  struct Pointer {
    std::optional<std::size_t> hovered;
    std::optional<std::size_t> clicked;
    std::optional<std::size_t> double_clicked;
  };

  // The tree must outlive it.
  FlameGraph(const CallTree& tree, ColorOf color_of)
      : tree_{tree}, color_of_{std::move(color_of)} {}

  Pointer draw();

 private:
  struct Placed {
    std::size_t node;
    float left;
    float width;
    float top;
  };

  // Returns whether the pointer is over it.
  bool draw_node(const Placed& placed) const;

  const CallTree& tree_;
  ColorOf color_of_;
  std::size_t zoomed_ = 0;
};

}  // namespace stepscope::viewer
