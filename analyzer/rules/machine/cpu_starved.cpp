#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule cpu_starved_rule() {
  return {.name = "cpu-starved",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
