#pragma once

#include "analyzer/ending/crash.h"
#include "exporters/json/document.h"

namespace stepscope::exporters {

// Null for none.
Json crash_json(const analyzer::Crash* crash);

}  // namespace stepscope::exporters
