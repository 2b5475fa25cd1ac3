#include <algorithm>

#include "analyzer/link/passes.h"

namespace stepscope::analyzer {
namespace {

bool names_a_collective(const trace::Catalog& catalog) {
  for (std::size_t at = 0; at < catalog.site_count(); ++at) {
    if (catalog[static_cast<trace::SiteId>(at)].role == trace::Role::collective) return true;
  }
  return false;
}

}  // namespace

std::vector<Collective> find_collectives(const LinkedRank& rank) {
  if (!names_a_collective(rank.catalog)) return {};
  const auto is_collective = [&](const auto& event) {
    return rank.site(event).role == trace::Role::collective;
  };
  std::vector<Collective> collectives;
  for (const GpuIndex at : rank.work_by_issue) {
    const trace::GpuEvent& kernel = rank.events.gpu[at];
    if (is_collective(kernel))
      collectives.push_back({interval_of(kernel), at, rank.launches[at].op});
  }

  // A range that calls the GPU only queues the exchange.
  std::vector<SpanIndex> ranges;
  std::vector<bool> is_only_a_wrapper(rank.events.spans.size());
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    if (is_collective(span)) ranges.push_back(index);
    if (ranges.empty() || (rank.site(span).kind != trace::Kind::runtime && !is_collective(span)))
      continue;
    const SpanIndex outer = rank.enclosing(rank.nesting.parent[index], is_collective);
    if (outer != no_span) is_only_a_wrapper[outer] = true;
  }
  for (const SpanIndex index : ranges) {
    if (is_only_a_wrapper[index]) continue;
    collectives.push_back({.time = interval_of(rank.events.spans[index]), .span = index});
  }

  std::ranges::stable_sort(collectives, {}, [&](const Collective& each) {
    return each.kernel == no_gpu_event ? each.time.start_ns : rank.launches[each.kernel].issued_ns;
  });
  return collectives;
}

}  // namespace stepscope::analyzer
