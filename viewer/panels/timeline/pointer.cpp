// What the mouse and the keys do to the timeline's view.
#include <algorithm>
#include <cmath>
#include <utility>

#include "viewer/panels/timeline/canvas.h"

namespace stepscope::viewer {

void TimelineCanvas::scroll(const TimelineFrame& frame, float pixels) {
  focus_.layout.scroll_by(pixels / lane_height(),
                          frame.scrolling.height() / lane_height() - TrackLayout::gap);
}

TimelineCanvas::Drag TimelineCanvas::drag_from(const TimelineFrame& frame, ImVec2 start) {
  if (start.x >= frame.axis.right()) return Drag::scrollbar;
  const bool selects =
      frame.ruler.contains(start) || ImGui::GetIO().KeyShift || is_dragged(ImGuiMouseButton_Right);
  return selects ? Drag::range : Drag::pan;
}

void TimelineCanvas::drag(const TimelineFrame& frame) {
  const ImGuiIO& io = ImGui::GetIO();
  ImVec2 moved = io.MouseDelta;
  if (drag_ == Drag::none) {
    int button = 0;
    while (button < ImGuiMouseButton_COUNT && !is_dragged(button)) ++button;
    if (button == ImGuiMouseButton_COUNT) return;
    const ImVec2 start = io.MouseClickedPos[button];
    moved = io.MousePos - start;
    drag_ = drag_from(frame, start);
    range_start_ns_ = frame.axis.time_at(start.x);
    if (drag_ == Drag::range && hovered_track_) focus_.rank = hovered_track_->rank;
  }
  if (drag_ == Drag::pan) {
    focus_.view.pan(-moved.x / frame.ruler.width());
    scroll(frame, -moved.y);
  } else if (drag_ == Drag::scrollbar) {
    const float content = focus_.layout.scrolling().height() * lane_height();
    scroll(frame, moved.y * content / std::max(frame.scrolling.height(), 1.0F));
  } else {
    const std::int64_t now_ns = frame.axis.time_at(io.MousePos.x);
    dragged_range_ = {std::min(range_start_ns_, now_ns), std::max(range_start_ns_, now_ns)};
  }
}

TimelineCanvas::Pointer TimelineCanvas::follow_pointer(const TimelineFrame& frame) {
  const ImGuiIO& io = ImGui::GetIO();
  const bool is_released = ImGui::InvisibleButton("canvas", frame.whole.max - frame.whole.min,
                                                  ImGuiButtonFlags_MouseButtonMask_);
  if (ImGui::IsItemActive() || ImGui::IsItemDeactivated()) drag(frame);
  const bool was_dragged = drag_ != Drag::none;
  if (!ImGui::IsItemActive()) {
    const auto range = std::exchange(dragged_range_, std::nullopt);
    if (range && range->duration_ns() > 0) focus_.select(*range);
    drag_ = Drag::none;
  }

  const bool wheel_scrolls =
      io.KeyShift || io.MousePos.x < frame.axis.left() || io.MousePos.x >= frame.axis.right();
  if (!wheel_scrolls) zoom_with_wheel(focus_.view, frame.axis);
  const float notches = ImGui::IsItemHovered() && wheel_scrolls ? io.MouseWheel : 0;
  const int lanes =
      (is_pressed(ImGuiKey_DownArrow, true) ? 2 : 0) - (is_pressed(ImGuiKey_UpArrow, true) ? 2 : 0);
  scroll(frame, (static_cast<float>(lanes) - 3 * notches) * lane_height());
  is_steered_ = steer_with_keys(focus_.view, frame.axis);

  const bool has_clicked =
      is_released && !was_dragged && ImGui::IsMouseReleased(ImGuiMouseButton_Left);
  return {.is_over = ImGui::IsItemHovered() && drag_ == Drag::none,
          .has_clicked = has_clicked,
          .has_double_clicked = has_clicked && io.MouseClickedLastCount[ImGuiMouseButton_Left] == 2,
          .at = io.MousePos};
}

}  // namespace stepscope::viewer
