#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule host_code_rule() {
  return {.name = "host-code",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
