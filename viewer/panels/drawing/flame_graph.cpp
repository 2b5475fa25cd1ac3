#include "viewer/panels/drawing/flame_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "analyzer/units.h"
#include "viewer/model/short_name.h"
#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {
namespace {

float row_height() { return em(1.1F); }

}  // namespace

bool FlameGraph::draw_node(const Placed& placed) const {
  const CallNode& node = tree_[placed.node];
  const float left = std::round(placed.left);
  const Rect area{{left, placed.top},
                  {std::max(std::round(placed.left + placed.width) - 1, left + 1),
                   placed.top + row_height() - 1}};
  if (!ImGui::IsRectVisible(area.min, area.max)) return false;
  const std::optional<ImU32> color = color_of_(placed.node);
  fill(area, color.value_or(theme().rule));
  if (area.width() > em()) {
    const Rect room{area.min + ImVec2{em(0.2F), 0}, area.max};
    const std::string_view name = node.label;
    draw_label(room, width_of(name) <= room.width() ? name : short_name(name),
               color ? ink_on_bars : theme().ink);
  }
  return ImGui::IsWindowHovered() && area.contains(ImGui::GetMousePos());
}

FlameGraph::Pointer FlameGraph::draw() {
  const Pane pane{"flames"};
  const FontScope font{Weight::regular, 0.85F};
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const float width = ImGui::GetContentRegionAvail().x;

  std::vector<std::size_t> path{zoomed_};
  while (path.back() != 0) path.push_back(tree_[path.back()].parent);
  std::vector<Placed> pending;
  for (const std::size_t node : path | std::views::reverse)
    pending.push_back({node, corner.x, width, corner.y + std::ssize(pending) * row_height()});
  const float zoomed_top = pending.back().top;

  std::optional<std::size_t> hovered;
  float bottom = corner.y;
  while (!pending.empty()) {
    const Placed placed = pending.back();
    pending.pop_back();
    if (draw_node(placed)) hovered = placed.node;
    bottom = std::max(bottom, placed.top + row_height());
    if (placed.top < zoomed_top) continue;
    float left = placed.left;
    for (const std::size_t child : tree_[placed.node].children) {
      const double share = analyzer::share_of(tree_[child].total_ns, tree_[placed.node].total_ns);
      const auto child_width = static_cast<float>(share * placed.width);
      if (child_width < 1) break;
      pending.push_back({child, left, child_width, placed.top + row_height()});
      left += child_width;
    }
  }
  ImGui::Dummy({width, bottom - corner.y});
  if (!hovered) return {};

  const CallNode& node = tree_[*hovered];
  tooltip(node.label,
          fmt::format("{}, {} of all{}", analyzer::format_duration(node.total_ns),
                      analyzer::format_share(analyzer::share_of(node.total_ns, tree_[0].total_ns)),
                      node.count > 0 ? ", in " + analyzer::format_count(node.count, "call") : ""));
  if (ImGui::IsMouseDoubleClicked(ImGuiMouseButton_Left)) return {.double_clicked = zoomed_};
  if (!ImGui::IsMouseClicked(ImGuiMouseButton_Left)) return {.hovered = hovered};
  zoomed_ = *hovered;
  return {.hovered = hovered, .clicked = hovered};
}

}  // namespace stepscope::viewer
