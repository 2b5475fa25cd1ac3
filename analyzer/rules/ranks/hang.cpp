#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule hang_rule() { return {.name = "hang"}; }

}  // namespace stepscope::analyzer
