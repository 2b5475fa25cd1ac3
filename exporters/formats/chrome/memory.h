#pragma once

#include "exporters/formats/chrome/tracks.h"

namespace stepscope::exporters::chrome {

// PyTorch's "[memory]" events, and counters that Perfetto draws as plots.
void write_memory(const analyzer::LinkedRank& rank, Tracks& tracks, EventList& events);

}  // namespace stepscope::exporters::chrome
