// The machine's counters as people want to see them over time: named in words, with amounts that
// add up turned into rates, and a loader's workers summed.
#pragma once

#include <vector>

#include "analyzer/report.h"

namespace stepscope::analyzer {

class LinkedRank;

// With a point for every reading. Of those that never change, only the CPU's use is among them.
std::vector<MachineCurve> machine_curves(const LinkedRank& rank);
// The main ones, each with at most a few hundred means.
std::vector<MachineCurve> brief_machine_curves(const LinkedRank& rank);

}  // namespace stepscope::analyzer
