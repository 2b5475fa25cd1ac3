// The terminal's report without its tables of details.
#pragma once

#include <string>
#include <string_view>

#include "exporters/exporters.h"

namespace stepscope::exporters {

std::string to_verdict_text(const analyzer::Report& report, std::string_view title,
                            TerminalStyle style = {});

// For a job that is running. The most urgent comes first, since a small screen cuts it off.
std::string to_running_text(const analyzer::Report& report, std::string_view title,
                            TerminalStyle style = {});

}  // namespace stepscope::exporters
