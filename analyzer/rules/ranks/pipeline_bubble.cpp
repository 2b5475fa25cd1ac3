#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule pipeline_bubble_rule() { return {.name = "pipeline-bubble"}; }

}  // namespace stepscope::analyzer
