#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule unfused_elementwise_rule() {
  return {.name = "unfused-elementwise",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
