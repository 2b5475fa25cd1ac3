#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule uneven_ranks_rule() { return {.name = "uneven-ranks"}; }

}  // namespace stepscope::analyzer
