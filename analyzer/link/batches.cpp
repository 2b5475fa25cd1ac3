#include "analyzer/link/batches.h"

namespace stepscope::analyzer {

using trace::Role;

Batches find_batches(const LinkedRank& rank) {
  Batches batches;
  const auto is_work = [&](const trace::Span& span) {
    return rank.site(span).role == Role::loader_work;
  };
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    if (!is_work(span) && rank.site(span).role != Role::loader_wait) continue;
    if (!rank.is_in_loop(span)) {
      if (is_work(span) && rank.enclosing(rank.nesting.parent[index], is_work) == no_span) {
        batches.worker_jobs.push_back(interval_of(span));
        batches.worker_names.insert(rank.catalog.threads[span.thread].name);
      }
    } else if (batches.requests.empty() || !batches.requests.back().time.contains(span.start_ns)) {
      batches.requests.push_back({interval_of(span), index, is_work(span)});
    } else {
      batches.requests.back().makes_it = is_work(span);
    }
  }
  return batches;
}

}  // namespace stepscope::analyzer
