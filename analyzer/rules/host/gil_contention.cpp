#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule gil_contention_rule() {
  return {.name = "gil-contention",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
