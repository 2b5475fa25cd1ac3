#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule slow_link_rule() { return {.name = "slow-link"}; }

}  // namespace stepscope::analyzer
