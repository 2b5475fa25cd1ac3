// Which ranks are at fault, before that is put into the form of a verdict.
#pragma once

#include <optional>
#include <vector>

#include "analyzer/hang/disagreement.h"

namespace stepscope::analyzer {

struct Blame {
  Hang::Kind kind = Hang::Kind::alone;
  std::vector<std::size_t> suspects;           // By place.
  std::vector<std::int64_t> missing_suspects;  // By number.
  std::vector<Side> sides;
};

// solver.h has the method.
std::optional<Blame> find_blame(const Waits& waits);

// The members and peers of open calls of which there is no record.
std::vector<std::int64_t> missing_from_waits(const Waits& waits);

}  // namespace stepscope::analyzer
