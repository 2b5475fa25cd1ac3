// A skeleton in a fifth of the room. One is kept for every rank, fix and question.
#pragma once

#include <cstdint>
#include <vector>

#include "analyzer/replay/skeleton.h"

namespace stepscope::analyzer {

class PackedSkeleton {
 public:
  explicit PackedSkeleton(const Skeleton& skeleton);

  Skeleton unpack() const;

 private:
  std::vector<std::uint8_t> bytes_;
};

}  // namespace stepscope::analyzer
