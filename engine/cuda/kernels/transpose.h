#pragma once

#include "engine/backend/arguments.h"

namespace stepscope::engine::cuda {

// Copies, and returns true, if the two are dense along different dimensions that are long enough.
bool copy_if_transposing(Domain domain, const Array& input, const Array& output);

}  // namespace stepscope::engine::cuda
