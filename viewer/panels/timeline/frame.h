#pragma once

#include <optional>

#include "viewer/model/focus.h"
#include "viewer/panels/drawing/time_axis.h"

namespace stepscope::viewer {

// Where the parts of the timeline lie on the screen, in one frame.
struct TimelineFrame {
  TimelineFrame(Focus& shown, const Rect& area);

  // The part of a row that has its events. It may lie outside its region.
  Rect area_of(const TrackLayout::Row& row, bool is_pinned) const;
  // Of its lane or, in a collapsed track, of what stands for it. None if its rank is collapsed.
  std::optional<Rect> area_of(const EventRef& event) const;

  Focus& focus;
  Rect whole;
  TimeAxis axis;
  Rect ruler;
  // These two include the names of the tracks.
  Rect pinned;
  Rect scrolling;
};

}  // namespace stepscope::viewer
