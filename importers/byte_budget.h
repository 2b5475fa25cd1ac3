#pragma once

#include <cstdint>

namespace stepscope::importers {

// Admits the sizes of a file's blocks for as long as no sum of them can overflow.
class ByteBudget {
 public:
  static constexpr std::int64_t largest_block = std::int64_t{1} << 48;

  static constexpr bool is_size(std::int64_t bytes) { return bytes >= 0 && bytes <= largest_block; }

  bool admit(std::int64_t bytes) {
    if (!is_size(bytes) || bytes > left_) return false;
    left_ -= bytes;
    return true;
  }

 private:
  std::int64_t left_ = std::int64_t{1} << 59;
};

}  // namespace stepscope::importers
