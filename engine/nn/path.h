#pragma once

#include <string>

namespace stepscope::nn {

// The outermost module's path is empty.
inline std::string join_path(const std::string& outer, const std::string& inner) {
  return outer.empty() ? inner : outer + '.' + inner;
}

}  // namespace stepscope::nn
