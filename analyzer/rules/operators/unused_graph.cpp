#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule unused_graph_rule() {
  return {.name = "unused-graph",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
