// What people are told of a hang, beyond its finding.
#pragma once

#include <string>
#include <vector>

#include "analyzer/hang/hang.h"
#include "outline/outline.h"

namespace stepscope::outline {

// The whole verdict in a few lines that are safe to print, for where there is no report: the title
// with the line of code, the evidence and the fix. All but the first are indented.
std::vector<std::string> hang_lines(const analyzer::Hang& hang);

// Where the ranks stand, and the stack of the first suspect: those that have rows.
std::vector<Table> hang_tables(const analyzer::Report& report, std::size_t max_rows);

// Such a report has no steps and no figures, and only one check.
bool shows_only_flight_records(const analyzer::Report& report);

}  // namespace stepscope::outline
