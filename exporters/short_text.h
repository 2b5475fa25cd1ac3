// The terminal's report without its tables of details.
#pragma once

#include <string>
#include <string_view>

#include "exporters/exporters.h"

namespace stepscope::exporters {

std::string to_verdict_text(const analyzer::Report& report, std::string_view title,
                            TerminalStyle style = {});

// For the end of a job's own output: the headline, the first fixes, and the command for the rest.
// After a crash or a hang it shrinks to what bears on that, so the explanation above stays in view.
std::string to_brief_text(const analyzer::Report& report, std::string_view title,
                          std::string_view command, TerminalStyle style = {});

// For a job that is running. The most urgent comes first, since a small screen cuts it off.
std::string to_running_text(const analyzer::Report& report, std::string_view title,
                            TerminalStyle style = {});

}  // namespace stepscope::exporters
