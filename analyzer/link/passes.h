// The passes that link a rank, in order. Each reads what the earlier ones have filled in.
#pragma once

#include <span>
#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

Nesting link_nesting(const trace::Catalog& catalog, std::span<const trace::Span> spans);

std::vector<Launch> link_launches(const trace::Catalog& catalog, const trace::RankEvents& events,
                                  const Nesting& nesting);

// Dates the work that was queued before a window of detail to before it, and returns the times in
// which the GPU was busy with such work.
Coverage link_window_backlogs(LinkedRank& rank);

Coverage find_untraced_work(const LinkedRank& rank);
std::vector<bool> find_loop_threads(const LinkedRank& rank);
Attribution attribute(const LinkedRank& rank);
Stacks link_stacks(const LinkedRank& rank);
LoopPauses find_pauses(const LinkedRank& rank);
StepTable build_step_table(const LinkedRank& rank, StepRange range);
std::vector<Collective> find_collectives(const LinkedRank& rank);
std::vector<Wait> find_waits(const LinkedRank& rank);
ByPart<Coverage> divide_time(const LinkedRank& rank);

// From the start of the first event or step to the end of the last.
Interval extent_of(const trace::RankEvents& events);

}  // namespace stepscope::analyzer
