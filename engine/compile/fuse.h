#pragma once

#include <optional>
#include <span>

#include "engine/compile/graph.h"

namespace stepscope::engine {

// One step that gives the last member's result, with one kernel forward and one backward.
// Nothing if a member's derivative cannot be fused.
std::optional<Step> fuse(const Graph& graph, std::span<const Step* const> members);

}  // namespace stepscope::engine
