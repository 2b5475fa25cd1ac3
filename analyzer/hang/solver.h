// Finds who a job that stands still is waiting for.
//
// The causes are tried from the most certain to the least: calls that do not match; ranks that are
// waited for and wait for nobody; such ranks whose only waits are doubtful; a cycle; ranks with no
// record; ranks whose part of a collective does not run; and last a collective that nothing
// explains, for which nobody is blamed. It is no hang if those who are waited for are moving, or
// are in a checkpoint, an evaluation or a compile.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analyzer/hang/hang.h"
#include "analyzer/hang/standing.h"

namespace stepscope::analyzer {

// Each is empty if there is no hang. The ranks are in order.
std::optional<Hang> find_hang(std::span<const StandingRank> ranks);
// These need only the sources, with their standstills and groups, and no events.
std::optional<Hang> find_hang(const trace::Catalog& catalog);
std::optional<Hang> find_hang(std::vector<trace::Source> sources);

}  // namespace stepscope::analyzer
