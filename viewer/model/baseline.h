#pragma once

#include <string>

#include "analyzer/report.h"

namespace stepscope::viewer {

// The run that the compare tab holds others against.
struct Baseline {
  std::string title;
  analyzer::Report report;
};

}  // namespace stepscope::viewer
