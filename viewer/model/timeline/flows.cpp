#include "viewer/model/timeline/flows.h"

#include <algorithm>
#include <ranges>

namespace stepscope::viewer {

std::vector<Arrow> arrows_of(const Document& document, const EventRef& event) {
  constexpr int most_kernels = 40;
  const analyzer::LinkedRank& rank = document.ranks[event.rank].linked;
  std::vector<analyzer::GpuIndex> work;
  if (event.type == EventType::gpu) work = {event.index};
  if (event.type == EventType::span) work = rank.work_launched_by(event.index);

  std::vector<Arrow> arrows;
  for (const analyzer::GpuIndex at : work | std::views::take(most_kernels)) {
    EventRef to{event.rank, EventType::gpu, at};
    for (const analyzer::SpanIndex span : {rank.launches[at].call, rank.launches[at].op}) {
      if (span == analyzer::no_span) continue;
      arrows.push_back({{event.rank, EventType::span, span}, to});
      to = arrows.back().from;
    }
  }
  std::ranges::sort(arrows);
  arrows.erase(std::ranges::unique(arrows).begin(), arrows.end());
  return arrows;
}

}  // namespace stepscope::viewer
