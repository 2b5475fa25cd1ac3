// What is drawn over the tracks.
#pragma once

#include "viewer/model/timeline/flows.h"
#include "viewer/panels/timeline/frame.h"

namespace stepscope::viewer {

void draw_selection(const TimelineFrame& frame, std::span<const Arrow> arrows);
void draw_outline(const TimelineFrame& frame, const EventRef& event, ImU32 color, float thickness);
void draw_range(const TimelineFrame& frame, const Interval& time);
// Shades the steps of the chosen rank that lack detail, and says why they do.
void draw_undetailed(const TimelineFrame& frame);
// On the ruler, since a folded bar may hide a match.
void draw_search_marks(const TimelineFrame& frame);

}  // namespace stepscope::viewer
