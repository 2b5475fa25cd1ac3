// What a report says of a job that is still running, for a screen that is kept up to date.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analyzer/report.h"

namespace stepscope::outline {

// Takes out what only says that the job has not ended: its open spans and its memory in use.
void drop_signs_of_running(analyzer::Report& report);

struct Gauge {
  std::string label;
  std::vector<std::string> facts;
};

// The latest steps with a chart of at most that many, the slowest rank, and the fullest memory.
std::vector<Gauge> gauges(const analyzer::Report& report, std::size_t charted_steps);

}  // namespace stepscope::outline
