#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule debug_mode_rule() {
  return {.name = "debug-mode",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
