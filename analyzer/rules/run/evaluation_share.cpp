#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule evaluation_share_rule() {
  return {.name = "evaluation-share",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
