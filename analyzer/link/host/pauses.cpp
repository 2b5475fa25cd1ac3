#include "analyzer/link/passes.h"

namespace stepscope::analyzer {

LoopPauses find_pauses(const LinkedRank& rank) {
  LoopPauses all;
  for (SpanIndex at = 0; at < rank.events.spans.size(); ++at) {
    const trace::Span& span = rank.events.spans[at];
    const trace::Role role = rank.site(span).role;
    Pauses* pauses = role == trace::Role::garbage_collection ? &all.collections
                     : role == trace::Role::checkpoint       ? &all.checkpoints
                     : role == trace::Role::evaluation       ? &all.evaluations
                                                             : nullptr;
    if (!pauses || !rank.is_in_loop(span) || pauses->time.contains(span.start_ns)) continue;
    pauses->each.push_back({interval_of(span), at});
    pauses->time.add(interval_of(span));
  }
  return all;
}

}  // namespace stepscope::analyzer
