#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule padding_rule() {
  return {.name = "padding",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
