#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule layout_conversion_rule() {
  return {.name = "layout-conversion",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
