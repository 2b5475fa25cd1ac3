// Time across the screen, for the timeline and the memory tab alike.
#pragma once

#include "viewer/model/document.h"
#include "viewer/model/time_view.h"
#include "viewer/panels/drawing/widgets.h"

namespace stepscope::viewer {

class TimeAxis {
 public:
  TimeAxis(const TimeView& view, float left, float right);

  TimeAxis on_clock_of(const RankView& rank) const;

  // Never far outside the axis, so that a long span keeps its shape in floats.
  float x_of(std::int64_t time_ns) const;
  std::int64_t time_at(float x) const;
  Interval shown() const { return {time_at(left_), time_at(right_) + 1}; }
  // At least 1.
  std::int64_t ns_in(float pixels) const;
  float left() const { return left_; }
  float right() const { return right_; }

 private:
  double start_ns_;
  double ns_per_pixel_;
  float left_;
  float right_;
};

// The ticks go in `area`, and what they count from to the left of it. Lines run down to `bottom`.
void draw_ruler(const TimeAxis& axis, const Rect& area, float bottom);

struct Shade {
  Rect area;
  std::int64_t start_ns = 0;  // Of what is in view.
};

ImU32 shade_color();
// Covers the rank's steps that lack detail, so that they are not taken for idle time or for steady
// memory. The axis is on the rank's clock.
std::vector<Shade> shade_undetailed(const RankView& rank, const TimeAxis& axis, float top,
                                    float bottom);

// For the last item: the wheel zooms about the pointer.
void zoom_with_wheel(TimeView& view, const TimeAxis& axis);
// WASD, and F. Returns whether a key is held, which needs frames.
bool steer_with_keys(TimeView& view, const TimeAxis& axis);
// The time of this frame, as movement should count it.
double frame_seconds();

}  // namespace stepscope::viewer
