#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule small_batch_rule() {
  return {.name = "small-batch",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
