#pragma once

#include <c10/core/Allocator.h>

namespace stepscope::bridge {

// Has the end of a block reported that may be older than the bridge. Returns false for memory that
// is not from PyTorch's CPU allocator.
bool count_free_of(c10::DataPtr& data);

}  // namespace stepscope::bridge
