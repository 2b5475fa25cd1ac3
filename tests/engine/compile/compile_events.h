#pragma once

#include <gmock/gmock.h>
#include <stepscope/compile.hpp>
#include <stepscope/nn.hpp>
#include <stepscope/ops.hpp>

#include "tests/engine/record_and_query.h"

namespace stepscope {

using testing::ElementsAre;

// The reasons of the recorded events of one action. That of a recompile starts with "kind|".
inline std::vector<std::string> compile_events(const std::string& action,
                                               const std::function<void()>& work) {
  const std::string kind = action == "recompile" ? "guard_kind || '|' || " : "";
  return record_and_query(work, "SELECT " + kind +
                                    "ifnull(reason, '') FROM compiles WHERE action = '" + action +
                                    "' ORDER BY start_ns");
}

inline std::vector<std::string> operators_run(const std::function<void()>& work) {
  return record_and_query(work, "SELECT name FROM spans WHERE kind = 'operator' ORDER BY start_ns");
}

}  // namespace stepscope
