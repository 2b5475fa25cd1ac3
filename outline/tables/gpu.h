#pragma once

#include "outline/outline.h"

namespace stepscope::outline {

Table roofline_table(const analyzer::RankReport& rank);
Table streams_table(const analyzer::RankReport& rank);

}  // namespace stepscope::outline
