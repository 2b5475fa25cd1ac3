// What the ranks tab says of a job.
#pragma once

#include <string>

#include "analyzer/report.h"

namespace stepscope::viewer {

// "Rank 13 on node1", or only its number.
std::string name_with_host(const analyzer::RankReport& rank);

// "Rank 13 on node1 is in these groups: data 13-1005/32; tensor 8-15." Empty without a shape.
std::string groups_line(const analyzer::JobFigures& job, const analyzer::RankReport& rank);

// "Rank 13 on node1 began 93% of the waiting." Empty if no rank stands out.
std::string origins_line(const analyzer::Report& report);

}  // namespace stepscope::viewer
