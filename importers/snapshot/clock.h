#pragma once

#include "importers/snapshot/contents.h"

namespace stepscope::importers::snapshot {

// Makes all times count from the source's clock base, never going back within a device.
// Returns the time of the last entry, or nothing if the file tells no times.
std::optional<std::int64_t> set_clock(Contents& contents, trace::Source& source);

}  // namespace stepscope::importers::snapshot
