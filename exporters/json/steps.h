#pragma once

#include <string_view>

#include "analyzer/report.h"
#include "exporters/formats/output.h"

namespace stepscope::exporters {

// The elements of a rank's "steps", each after `indent` on a line of its own. A run may have
// millions, so they are written as they are made, with no document between.
void write_steps_json(const analyzer::RankReport& rank, std::string_view indent, Output& out);

}  // namespace stepscope::exporters
