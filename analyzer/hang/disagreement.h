// Hangs in which every rank waits, because the ranks do not agree on what comes next.
#pragma once

#include <vector>

#include "analyzer/hang/waits.h"

namespace stepscope::analyzer {

// The ranks that make one call.
struct Side {
  OpenCall call;  // The first rank's.
  std::vector<std::size_t> ranks;
};

// Ranks may bring different amounts to a gather, so that is a fault only if nothing else is.
enum class Gathers : std::uint8_t { may_differ, must_agree };

// The sides at the first number of a group where the calls differ. Empty if they agree.
std::vector<Side> find_mismatch(const Waits& waits, Gathers gathers);

// The calls of the ranks that wait in a circle, without the ranks that only wait for those.
std::vector<Side> find_cycle(const Waits& waits);

// Each waiting rank, by the first call that it waits in. The largest side comes first.
std::vector<Side> sides_of(const Waits& waits, std::span<const std::size_t> ranks);

}  // namespace stepscope::analyzer
