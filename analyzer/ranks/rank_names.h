#pragma once

#include <fmt/format.h>

#include <string>

#include "analyzer/units.h"
#include "trace/model/rank_set.h"

namespace stepscope::analyzer {

// "rank 3", "ranks 0-7", or a count and the first few where the list would be long.
inline std::string name_ranks(const trace::RankSet& ranks) {
  constexpr std::size_t longest_list = 40;
  const std::string list = ranks.text();
  if (list.size() <= longest_list) return (ranks.size() == 1 ? "rank " : "ranks ") + list;
  return fmt::format("{} ({}, ...)", format_count(ranks.size(), "rank"),
                     list.substr(0, list.rfind(',', longest_list / 2)));
}

}  // namespace stepscope::analyzer
