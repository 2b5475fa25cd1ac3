#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule checkpoint_stall_rule() {
  return {.name = "checkpoint-stall",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
