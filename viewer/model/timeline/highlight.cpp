#include "viewer/model/timeline/highlight.h"

#include <algorithm>

#include "analyzer/replay/critical_path.h"

namespace stepscope::viewer {

void HighlightBuilder::add(EventType type, std::uint32_t event) {
  Interval time =
      rank_.with_events(type, [event](const auto& events) { return interval_of(events[event]); });
  time.end_ns = std::max(time.end_ns, time.start_ns + 1);
  by_track_[rank_.tracks->track_of(type, event)].push_back(time);
}

Highlight HighlightBuilder::finish() && {
  const Coverage host{std::move(host_)};
  Highlight highlight;
  for (std::size_t track = 0; track < by_track_.size(); ++track) {
    Coverage& own = highlight.emplace_back(std::move(by_track_[track]));
    const Track& shown = rank_.tracks->all[track];
    const bool is_script = shown.kind == Track::Kind::stacks && !shown.starts_collapsed;
    if (shown.kind == Track::Kind::loop_thread || is_script) own = own | host;
  }
  return highlight;
}

Highlight critical_path_of(const RankView& rank) {
  using Kind = analyzer::Edge::Kind;
  HighlightBuilder path{rank};
  for (const auto& [time, edge] : find_critical_path(build_graph(rank.linked))) {
    if (edge.kind == Kind::host_work || edge.kind == Kind::next_batch) path.add_host(time);
    if (edge.kind == Kind::gpu_work) path.add(EventType::gpu, edge.subject);
    if (edge.kind != Kind::collective) continue;
    const analyzer::Collective& collective = rank.linked.collectives[edge.subject];
    if (collective.kernel == analyzer::no_gpu_event) {
      path.add(EventType::span, collective.span);
    } else {
      path.add(EventType::gpu, collective.kernel);
    }
  }
  return std::move(path).finish();
}

std::vector<Interval> coarsen(const Coverage& coverage, const Interval& view,
                              std::int64_t fold_ns) {
  std::vector<Interval> runs;
  for (auto rest = coverage.parts_in(view); !rest.empty();) {
    const auto next =
        std::ranges::lower_bound(rest, rest.front().start_ns + fold_ns, {}, &Interval::start_ns);
    runs.push_back({rest.front().start_ns, (next - 1)->end_ns});
    rest = {next, rest.end()};
  }
  return runs;
}

}  // namespace stepscope::viewer
