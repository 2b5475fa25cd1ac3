#pragma once

#include <string>
#include <vector>

#include "analyzer/report.h"

namespace stepscope::outline {

// A line for each of the first few devices on which a request failed.
std::vector<std::string> out_of_memory_warnings(const analyzer::Report& report);

}  // namespace stepscope::outline
