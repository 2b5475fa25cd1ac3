#pragma once

#include <ostream>
#include <string>

#include "trace/store/query.h"

namespace stepscope::exporters {

// One field, which no spreadsheet takes for a formula.
std::string csv_text(std::string text);

// CSV and JSON are streamed. A table is held in memory, to find the widths of its columns.
void write_table(trace::Query& query, std::ostream& out);
void write_csv(trace::Query& query, std::ostream& out);
void write_json(trace::Query& query, std::ostream& out);
// The names, and then each row. Unlike objects, this names the columns of an empty result too.
void write_json_arrays(trace::Query& query, std::ostream& out);

}  // namespace stepscope::exporters
