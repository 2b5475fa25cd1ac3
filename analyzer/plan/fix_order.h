// The order in which to make some fixes.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <vector>

namespace stepscope::analyzer {

// Fixes are known by their rule's place in the table.
using FixSet = std::set<std::size_t>;
using FixOrder = std::vector<std::size_t>;

// Each fix is the one that adds most to those before it. A fix that pays only after others comes
// right behind those. `time_with` is asked about a set more than once, so it should remember.
FixOrder order_fixes(FixSet fixes, const std::function<std::int64_t(const FixSet&)>& time_with);

}  // namespace stepscope::analyzer
