#pragma once

#include <functional>
#include <string_view>

#include "collector/recorder/step_range.h"
#include "trace/dialect.h"

namespace stepscope::recorder {

// What the processes of one recording share. Each part may be missing.
struct JobSettings {
  StepRange* step_range = nullptr;
  trace::FindDialect find_dialect;
  std::function<void(std::string_view)> tell_omission;
};

}  // namespace stepscope::recorder
