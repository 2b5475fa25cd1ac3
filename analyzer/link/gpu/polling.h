#pragma once

#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

// The times in which the loop asked again and again whether GPU work was done, or spun on memory
// that a kernel writes.
std::vector<Wait> find_polling(const LinkedRank& rank);

}  // namespace stepscope::analyzer
