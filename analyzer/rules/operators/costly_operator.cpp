#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule costly_operator_rule() {
  return {.name = "costly-operator",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
