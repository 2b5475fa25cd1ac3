#pragma once

#include <string>

#include "analyzer/report.h"

namespace stepscope::exporters {

// What the page's scripts draw for one rank, as JSON that is safe inside a <script> element.
std::string chart_data(const analyzer::RankReport& rank);

}  // namespace stepscope::exporters
