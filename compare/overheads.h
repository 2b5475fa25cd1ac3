#pragma once

#include <string>

#include "analyzer/report.h"

namespace stepscope::analyzer {

// Empty unless what recording has left in the step times could pass for a change, or hide one.
std::string overhead_mismatch(const Report& base, const Report& run);

}  // namespace stepscope::analyzer
