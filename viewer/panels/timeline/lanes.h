// Draws the events of tracks, for one frame.
#pragma once

#include <optional>
#include <vector>

#include "viewer/model/focus.h"
#include "viewer/panels/drawing/time_axis.h"

namespace stepscope::viewer {

// Events narrower than this are folded.
constexpr float fold_pixels = 3;

inline float lane_height() { return em(1.05F); }

class LanePainter {
 public:
  // The bar under the pointer.
  struct Hit {
    EventRef event;
    std::uint32_t count = 1;
    Interval time;  // On the job's clock.
  };

  // `pointer` is where the mouse is, if it is over the tracks.
  LanePainter(Focus& focus, const TimeAxis& axis, std::optional<ImVec2> pointer)
      : focus_{focus}, axis_{axis}, pointer_{pointer} {}

  // The lanes that fit in `area` and can be seen.
  void draw_track(const TrackRef& track, const Rect& area);
  void draw_step_boundaries(std::size_t rank, float top, float bottom);
  const std::optional<Hit>& hit() const { return hit_; }

 private:
  struct Row {
    std::size_t rank;
    EventType type;
    TimeAxis axis;
    Rect area;
    const Coverage* lit;  // Null if nothing stands out.
  };

  void fold(const RankView& rank, EventType type, const Lane& lane, const TimeAxis& axis,
            float pixels);
  void draw_bars(const Row& row);
  void draw_label_of(const EventRef& event, const Rect& area, bool is_dimmed) const;
  ImU32 color_of(const EventRef& event) const;
  bool is_dimmed(const Row& row, const Bar& bar) const;

  Focus& focus_;
  TimeAxis axis_;
  std::optional<ImVec2> pointer_;
  std::optional<Hit> hit_;
  std::vector<Bar> bars_;
};

}  // namespace stepscope::viewer
