// How late each rank came to each of its groups in each step, by its own doing.
#pragma once

#include <string_view>
#include <vector>

#include "analyzer/ranks/meetings.h"

namespace stepscope::analyzer {

// All meetings of one group in one step.
struct Round {
  struct Entry {
    std::uint32_t rank = 0;
    std::uint32_t period = 0;
    // Than the typical other rank. Coming early counts against it, and what it waited for in other
    // groups is left out. It is no more than the others were held up for.
    std::int64_t late_ns = 0;
    std::int64_t late_to_exchanges_ns = 0;  // The part of it at all-to-all exchanges.
  };

  std::uint32_t group = 0;
  std::vector<Entry> entries;   // By rank.
  std::int64_t held_up_ns = 0;  // The longest that the group's collectives stopped any of them.
};

// Only of ranks that should have the same work, which the stages of a pipeline need not. Meetings
// that waited for a rank without a trace are left out.
std::vector<Round> find_rounds(const Job& job);

// The fix for ranks that are late to exchanges because they get more of what is exchanged.
constexpr std::string_view balance_the_experts =
    "Balance what the all-to-all exchanges deal out: the tokens among the experts, with a "
    "balancing loss or a capacity limit, or the tables of embeddings among the ranks. Give the "
    "ranks batches of equal length too.";

// Whether the transfers would not hold the typical rank up for long, if none had to wait for
// another.
bool has_short_transfers(const Job& job);

// Why the ranks cannot be compared, and what to do about it. Empty if they can, or need not be.
std::string why_not_comparable(const Job& job, const JobFigures& figures);

}  // namespace stepscope::analyzer
