#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule slow_startup_rule() {
  return {.name = "slow-startup",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
