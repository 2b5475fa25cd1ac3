#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule unfused_attention_rule() {
  return {.name = "unfused-attention",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
