// Infers what a block was for from the stacks that made and dropped it.
#pragma once

#include <span>

#include "importers/snapshot/lifetimes.h"

namespace stepscope::importers::snapshot {

// Autograd's threads run no Python, so with Python stacks alone their entries have no frames.
void recognize_backward(DeviceState& device);

// Leaves a category that the file told, and gives `unknown` where the stacks say nothing.
void infer_categories(const DeviceState& device, std::span<Lifetime> lifetimes);

}  // namespace stepscope::importers::snapshot
