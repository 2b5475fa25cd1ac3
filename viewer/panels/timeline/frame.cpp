#include "viewer/panels/timeline/frame.h"

#include <algorithm>
#include <cmath>

#include "viewer/panels/timeline/lanes.h"

namespace stepscope::viewer {

TimelineFrame::TimelineFrame(Focus& shown, const Rect& area)
    : focus{shown},
      whole{area},
      axis{shown.view, area.min.x + em(11), area.max.x - em(0.6F)},
      ruler{{axis.left(), area.min.y}, {axis.right(), area.min.y + em(1.3F)}} {
  const float pinned_height =
      std::min(std::round(focus.layout.pinned().height() * lane_height()), area.height() * 0.6F);
  pinned = {{area.min.x, ruler.max.y}, {axis.right(), ruler.max.y + pinned_height}};
  scrolling = {{area.min.x, pinned.max.y}, {axis.right(), area.max.y}};
}

Rect TimelineFrame::area_of(const TrackLayout::Row& row, bool is_pinned) const {
  const float lanes_above = row.top + TrackLayout::gap - (is_pinned ? 0 : focus.layout.scroll());
  const float top =
      std::round((is_pinned ? pinned : scrolling).min.y + lanes_above * lane_height());
  return {{axis.left(), top}, {axis.right(), top + std::round(row.height * lane_height())}};
}

std::optional<Rect> TimelineFrame::area_of(const EventRef& event) const {
  const Tracks::Place place =
      focus.document.ranks[event.rank].tracks->place_of(event.type, event.index);
  const TrackRef track{event.rank, place.track};
  const bool is_pinned = focus.layout.is_pinned(track);
  const TrackLayout::Rows& rows = is_pinned ? focus.layout.pinned() : focus.layout.scrolling();
  const auto row = std::ranges::find(rows, track, &TrackLayout::Row::track);
  if (row == rows.end()) return std::nullopt;
  const float lane = std::min(static_cast<float>(place.lane), row->height - 1);
  const float top = area_of(*row, is_pinned).min.y + lane * lane_height();
  const Interval time = focus.document.time_of(event);
  const float left = std::round(axis.x_of(time.start_ns));
  return Rect{{left, top},
              {std::max(std::round(axis.x_of(time.end_ns)), left + 2), top + lane_height() - 1}};
}

}  // namespace stepscope::viewer
