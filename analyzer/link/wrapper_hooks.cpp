#include "analyzer/link/wrapper_hooks.h"

#include <algorithm>

#include "analyzer/link/linked_rank.h"
#include "dialects/pytorch/hooks.h"

namespace stepscope::analyzer {

WrapperHooks::WrapperHooks(const LinkedRank& rank) : rank_{rank} {
  for (std::size_t at = 0; at < rank.catalog.site_count(); ++at) {
    const auto site = static_cast<trace::SiteId>(at);
    const std::string_view owner = pytorch::owner_of_hook(rank.catalog.name(site));
    if (owner.empty()) continue;
    owners_.resize(rank.catalog.site_count());
    owners_[at] = owner;
  }
}

std::int64_t WrapperHooks::own_ns(SpanIndex span) const {
  const auto& spans = rank_.events.spans;
  const trace::Span& outer = spans[span];
  std::int64_t ns = outer.duration_ns;
  if (owners_.empty()) return ns;
  std::int64_t counted_until_ns = outer.start_ns;
  for (SpanIndex at = span + 1; at < spans.size() && spans[at].start_ns < outer.end_ns(); ++at) {
    const trace::Span& inner = spans[at];
    if (inner.thread != outer.thread || inner.start_ns < counted_until_ns) continue;
    if (owner_of(inner).empty()) continue;
    counted_until_ns = std::min(inner.end_ns(), outer.end_ns());
    ns -= counted_until_ns - inner.start_ns;
  }
  return ns;
}

}  // namespace stepscope::analyzer
