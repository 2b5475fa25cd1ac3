#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule redundant_all_reduce_rule() { return {.name = "redundant-all-reduce"}; }

}  // namespace stepscope::analyzer
