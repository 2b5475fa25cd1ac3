#pragma once

#include <stepscope/device.hpp>

#include "engine/backend/backend.h"
#include "engine/memory/allocator.h"

namespace stepscope::engine {

// Both throw std::runtime_error if the device is not available. The meta device has no back end.
// A GPU's works on this thread's current stream.
Backend& backend_for(Device device);
Allocator& allocator_for(Device device);

}  // namespace stepscope::engine
