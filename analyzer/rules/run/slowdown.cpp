#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule slowdown_rule() {
  return {.name = "slowdown",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
