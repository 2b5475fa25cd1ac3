#include "analyzer/rules/rule.h"

namespace stepscope::analyzer {

Rule garbage_collection_rule() {
  return {.name = "garbage-collection",
          .check = [](const Subject&) -> Verdict { return NotChecked{"it is not written yet"}; }};
}

}  // namespace stepscope::analyzer
