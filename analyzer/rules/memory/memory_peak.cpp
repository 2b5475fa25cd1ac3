#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule memory_peak_rule() {
  return {.name = "memory-peak",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
