#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule gpu_throttled_rule() {
  return {.name = "gpu-throttled",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
