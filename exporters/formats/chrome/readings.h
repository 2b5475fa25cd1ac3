#pragma once

#include "exporters/formats/chrome/tracks.h"

namespace stepscope::exporters::chrome {

// The samples of stacks and the machine's counters, each twice: as slices and plots for people, and
// exactly, in entries of metadata that only stepscope reads.
void write_readings(const analyzer::LinkedRank& rank, const Interval& window, Tracks& tracks,
                    EventList& events);

}  // namespace stepscope::exporters::chrome
