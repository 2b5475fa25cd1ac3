#pragma once

#include "analyzer/report.h"
#include "exporters/json/document.h"

namespace stepscope::exporters {

// Null if there is none.
Json hang_json(const analyzer::Hang* hang);

}  // namespace stepscope::exporters
