#pragma once

#include "analyzer/metrics/roofline.h"

namespace stepscope::viewer {

// Fills the room that is left. Returns the point that was clicked, or null.
const analyzer::Roofline::Point* draw_roofline(const analyzer::Roofline& roofline);

}  // namespace stepscope::viewer
