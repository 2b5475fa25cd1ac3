#pragma once

#include "viewer/model/timeline/flows.h"
#include "viewer/panels/panel.h"
#include "viewer/panels/timeline/frame.h"
#include "viewer/panels/timeline/lanes.h"

namespace stepscope::viewer {

// The ruler and the tracks, and what the pointer does to them.
class TimelineCanvas {
 public:
  explicit TimelineCanvas(Focus& focus) : focus_{focus} {}

  void draw(float height);
  bool is_steered() const { return is_steered_; }

 private:
  enum class Drag : std::uint8_t { none, pan, range, scrollbar };

  struct Pointer {
    bool is_over = false;  // The canvas, and no drag is under way.
    bool has_clicked = false;
    bool has_double_clicked = false;
    ImVec2 at;

    bool is_in(const Rect& area) const { return is_over && area.contains(at); }
  };

  Pointer follow_pointer(const TimelineFrame& frame);
  static Drag drag_from(const TimelineFrame& frame, ImVec2 start);
  void drag(const TimelineFrame& frame);
  void scroll(const TimelineFrame& frame, float pixels);
  void draw_rows(const TimelineFrame& frame, bool is_pinned, const Pointer& pointer,
                 LanePainter& painter);
  void draw_name(const TrackRef& track, const Rect& area, const Pointer& pointer);
  void draw_plot(const TimelineFrame& frame, const TrackRef& track, const Rect& area,
                 const Pointer& pointer);
  void draw_scrollbar(const TimelineFrame& frame) const;
  void answer(const TimelineFrame& frame, const LanePainter::Hit& hit, const Pointer& pointer);

  Focus& focus_;
  Drag drag_ = Drag::none;
  std::int64_t range_start_ns_ = 0;
  std::optional<Interval> dragged_range_;
  std::optional<TrackRef> hovered_track_;
  bool is_steered_ = false;
  Cached<std::optional<EventRef>, std::vector<Arrow>> arrows_;
};

}  // namespace stepscope::viewer
