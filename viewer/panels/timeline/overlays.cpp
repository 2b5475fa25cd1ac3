#include "viewer/panels/timeline/overlays.h"

#include <algorithm>
#include <cmath>

#include "analyzer/units.h"
#include "viewer/panels/timeline/lanes.h"

namespace stepscope::viewer {
namespace {

void draw_arrow(const Rect& from, const Rect& to) {
  const float down = to.min.y > from.min.y ? 1 : -1;
  const bool is_inside = to.min.x >= from.min.x && to.min.x <= from.max.x;
  const ImVec2 tip{to.min.x + 1, down > 0 ? to.min.y + em(0.2F) : to.max.y - em(0.2F)};
  const ImVec2 tail{is_inside ? tip.x : std::clamp(tip.x, from.min.x, from.max.x),
                    (from.min.y + from.max.y) / 2};
  const ImVec2 neck = tip - ImVec2{0, down * em(0.4F)};
  const ImVec2 bend{0, (neck.y - tail.y) / 2};
  const ImVec2 barb{em(0.22F), 0};
  ImDrawList& canvas = *ImGui::GetWindowDrawList();
  // The wider line keeps it visible over bars of any colour.
  for (const auto& [color, width] : {std::pair{translucent(theme().page, 0.7F), em(1) / 5},
                                     std::pair{theme().ink, em(1) / 12}}) {
    canvas.AddBezierCubic(tail, tail + bend, neck - bend, neck, color, width, 24);
  }
  canvas.AddCircleFilled(tail, em(0.14F), theme().ink);
  canvas.AddTriangleFilled(neck - barb, neck + barb, tip, theme().ink);
}

}  // namespace

void draw_outline(const TimelineFrame& frame, const EventRef& event, ImU32 color, float thickness) {
  const auto area = frame.area_of(event);
  if (!area) return;
  const Tracks& tracks = *frame.focus.document.ranks[event.rank].tracks;
  const bool is_pinned =
      frame.focus.layout.is_pinned({event.rank, tracks.track_of(event.type, event.index)});
  const Rect& region = is_pinned ? frame.pinned : frame.scrolling;
  const ClipScope clip{{{frame.axis.left(), region.min.y}, region.max + ImVec2{0, 1}}};
  ImGui::GetWindowDrawList()->AddRect(area->min - ImVec2{1, 1}, area->max + ImVec2{0, 1}, color, 0,
                                      0, thickness);
}

void draw_selection(const TimelineFrame& frame, std::span<const Arrow> arrows) {
  if (!frame.focus.selected) return;
  draw_outline(frame, *frame.focus.selected, theme().ink, em(0.12F));
  const ClipScope clip{{{frame.axis.left(), frame.pinned.min.y}, frame.scrolling.max}};
  for (const Arrow& arrow : arrows) {
    const auto from = frame.area_of(arrow.from);
    const auto to = frame.area_of(arrow.to);
    if (from && to && from->min.y != to->min.y) draw_arrow(*from, *to);
  }
}

void draw_range(const TimelineFrame& frame, const Interval& time) {
  const ClipScope clip{{frame.ruler.min, frame.scrolling.max}};
  const Rect area{{std::round(frame.axis.x_of(time.start_ns)), frame.ruler.min.y},
                  {std::round(frame.axis.x_of(time.end_ns)), frame.whole.max.y}};
  fill(area, translucent(theme().accent, 0.14F));
  for (const float x : {area.min.x, area.max.x})
    fill({{x, area.min.y}, {x + 1, area.max.y}}, theme().accent);

  const float left = std::max(area.min.x, frame.axis.left());
  const float right = std::min(area.max.x, frame.axis.right());
  if (left > right) return;
  const std::string label = analyzer::format_duration(time.duration_ns());
  const float half_width = width_of(label) / 2 + em(0.3F);
  const Rect badge{{(left + right) / 2 - half_width, frame.ruler.min.y},
                   {(left + right) / 2 + half_width, frame.ruler.max.y - 1}};
  fill(badge, theme().accent);
  draw_label({badge.min + ImVec2{em(0.3F), 0}, badge.max}, label, theme().page);
}

void draw_undetailed(const TimelineFrame& frame) {
  const RankView& rank = frame.focus.rank_view();
  const TimeAxis axis = frame.axis.on_clock_of(rank);
  for (const auto& [area, start_ns] :
       shade_undetailed(rank, axis, frame.ruler.max.y, frame.whole.max.y)) {
    const auto step = rank.step_at(start_ns);
    const std::string_view label =
        step && rank.linked.steps[*step].is_unread ? "Zoom in to read the detail" : "No detail";
    if (area.width() > width_of(label) + em())
      draw_label({{area.min.x + em(0.5F), area.max.y - em(2)}, area.max}, label, theme().faint);
  }
}

void draw_search_marks(const TimelineFrame& frame) {
  const TimeAxis& axis = frame.axis;
  const float bottom = frame.ruler.max.y;
  for (const std::int64_t ns : frame.focus.search.marks(axis.shown(), axis.ns_in(fold_pixels))) {
    const float x = std::round(axis.x_of(ns));
    fill({{x, bottom - em(0.25F)}, {x + 2, bottom}}, theme().alert);
  }
}

}  // namespace stepscope::viewer
