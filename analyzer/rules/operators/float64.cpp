#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule float64_rule() {
  return {.name = "float64",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
