// What the rules about memory share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

// The finding with the most bytes of any device, or else why one could not be checked.
Verdict judge_each_device(const Subject& subject,
                          Verdict (*judge_device)(const Subject&, const MemoryUse&));

// In steps or in time, between two levels that are given by their places.
using Distance = std::function<std::int64_t(std::size_t from, std::size_t to)>;
// Whether the floor, below which four or more levels never fall again, rises to the end without
// slowing down.
bool keeps_rising(std::vector<std::int64_t> floor, const Distance& distance);

// "cuda:0", or "the device".
std::string device_name(const MemoryUse& use);
// The user's line, or else the module. May be empty.
std::string location_of(const Holding& holding);
// " by linear in module encoder.0", as far as it is known.
std::string made_by(const Holding& holding);

}  // namespace stepscope::analyzer
