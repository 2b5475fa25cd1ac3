// What a job that failed, or is still running, was doing and holding.
#pragma once

#include <string>
#include <vector>

#include "analyzer/report.h"

namespace stepscope::outline {

// Who failed first and how, and then its victims. They stand for the failures in the health.
std::vector<std::string> crash_warnings(const analyzer::Report& report);

// Open spans, failed requests for memory and what held it, for the first few of each. After a
// crash, the open spans and the memory in use are only those of the rank that is to blame.
std::vector<std::string> ending_warnings(const analyzer::Report& report);

}  // namespace stepscope::outline
