#pragma once

#include <array>
#include <cstdint>

#include "trace/model/vocabulary.h"

namespace stepscope::viewer {

enum class Tab : std::uint8_t {
  overview,
  timeline,
  memory,
  operators,
  python,
  compiles,
  ranks,
  compare
};

}  // namespace stepscope::viewer

template <>
struct stepscope::trace::Spellings<stepscope::viewer::Tab> {
  static constexpr std::array names{"overview", "timeline", "memory", "operators",
                                    "python",   "compiles", "ranks",  "compare"};
};
