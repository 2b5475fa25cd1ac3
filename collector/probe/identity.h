#pragma once

#include "collector/probe/spool/layout.h"

namespace stepscope::probe {

// Describes the calling process for the header of its spool.
spool::Identity identify_process(bool forked);

}  // namespace stepscope::probe
