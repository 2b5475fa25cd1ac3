#pragma once

#include <ostream>

#include "trace/query.h"

namespace stepscope::exporters {

// CSV and JSON are streamed. A table is held in memory, to find the widths of its columns.
void write_table(trace::Query& query, std::ostream& out);
void write_csv(trace::Query& query, std::ostream& out);
void write_json(trace::Query& query, std::ostream& out);

}  // namespace stepscope::exporters
