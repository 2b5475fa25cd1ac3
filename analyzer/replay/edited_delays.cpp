#include "analyzer/replay/edited_delays.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "analyzer/replay/near_search.h"

namespace stepscope::analyzer {

EditedDelays::EditedDelays(const LinkedRank& rank, const Graph& graph, const Edit& edit)
    : rank_{rank},
      graph_{graph},
      has_free_collectives_{edit.has_free_collectives},
      gpu_keeps_(edit.gpu.empty() ? 0 : rank.events.gpu.size(), 1),
      collective_keeps_(rank.collectives.size(), 1),
      dropped_(edit.dropped_collectives.empty() ? 0 : rank.collectives.size()),
      unblocked_calls_{edit.unblocked_calls} {
  flatten(edit.host);
  for (std::size_t lever = 0; lever < lever_count; ++lever) {
    std::vector<std::pair<GpuIndex, double>> changes;
    for (const Edit::GpuChange& change : edit.gpu) {
      if (change.lever == static_cast<Lever>(lever))
        changes.emplace_back(change.event, change.keeps);
    }
    if (!std::ranges::is_sorted(changes)) std::ranges::sort(changes);
    for (std::size_t at = 0; at < changes.size(); ++at) {
      const auto [event, keeps] = changes[at];
      if (at == 0 || changes[at - 1].first != event) gpu_keeps_[event] *= static_cast<float>(keeps);
    }
  }
  for (const auto& [collective, keeps] : edit.host_collectives)
    collective_keeps_[collective] = keeps;
  for (const std::size_t collective : edit.dropped_collectives) dropped_[collective] = true;
  std::ranges::sort(unblocked_calls_);
}

void EditedDelays::flatten(std::span<const Edit::HostChange> changes) {
  struct Boundary {
    std::int64_t time_ns;
    bool opens;
    Lever lever;
    double keeps;
  };
  std::vector<Boundary> boundaries;
  for (const auto& [time, keeps, lever] : changes) {
    if (time.duration_ns() <= 0) continue;
    boundaries.push_back({time.start_ns, true, lever, keeps});
    boundaries.push_back({time.end_ns, false, lever, keeps});
  }
  std::ranges::sort(boundaries, {}, &Boundary::time_ns);
  std::array<std::multiset<double>, lever_count> open_by_lever;
  for (const auto& [time_ns, opens, lever, keeps] : boundaries) {
    std::multiset<double>& open = open_by_lever.at(static_cast<std::size_t>(lever));
    if (opens) {
      open.insert(keeps);
    } else {
      open.erase(open.find(keeps));
    }
    double all_keep = 1;
    for (const std::multiset<double>& each : open_by_lever)
      all_keep *= each.empty() ? 1 : *each.begin();
    double saved_ns = 0;
    double profiler_saved_ns = 0;
    const double profiler_ns = graph_.profiler.before(time_ns);
    if (!pieces_.empty()) {
      saved_ns = pieces_.back().saved_until(time_ns);
      profiler_saved_ns = pieces_.back().profiler_saved_until(profiler_ns);
    }
    pieces_.push_back({time_ns, all_keep, saved_ns, profiler_ns, profiler_saved_ns});
  }
}

double EditedDelays::saved_before(std::int64_t time_ns) const {
  const auto next = first_after(pieces_, time_ns);
  return next == pieces_.begin() ? 0 : next[-1].saved_until(time_ns);
}

// What the edit has left of the profiler's cost.
double EditedDelays::profiler_kept_before(std::int64_t time_ns) const {
  const double cost_ns = graph_.profiler.before(time_ns);
  const auto next = first_after(pieces_, time_ns);
  return next == pieces_.begin() ? cost_ns : cost_ns - next[-1].profiler_saved_until(cost_ns);
}

double EditedDelays::saved_in(const Interval& time) const {
  return saved_before(time.end_ns) - saved_before(time.start_ns);
}

bool EditedDelays::ends_dropped_collective(NodeIndex node) const {
  if (dropped_.empty()) return false;
  const std::span<const Edge> edges = graph_.edges_to(node);
  return edges.size() == 1 && edges.front().kind == Edge::Kind::collective &&
         drops(edges.front().subject);
}

double EditedDelays::gpu_share_kept(GpuIndex event) const {
  return gpu_keeps_.empty() ? 1 : gpu_keeps_[event];
}

double EditedDelays::share_kept(std::size_t collective) const {
  if (has_free_collectives_ || drops(collective)) return 0;
  const GpuIndex kernel = rank_.collectives[collective].kernel;
  return kernel == no_gpu_event ? collective_keeps_[collective] : gpu_share_kept(kernel);
}

std::optional<std::int64_t> EditedDelays::delay_ns(const Edge& edge, NodeIndex to) const {
  const auto scaled = [&](double share) {
    return std::llround(static_cast<double>(edge.delay_ns) * share);
  };
  switch (edge.kind) {
    case Edge::Kind::latency:
      if (ends_dropped_collective(edge.from)) return 0;  // Nothing has to wake up.
      break;
    case Edge::Kind::untraced: break;
    case Edge::Kind::host_work: {
      const Interval time{graph_.measured_ns(edge.from), graph_.measured_ns(to)};
      if (time.duration_ns() <= 0) break;
      double gone_ns = saved_in(time);
      if (graph_.profiler.is_known())
        gone_ns += profiler_kept_before(time.end_ns) - profiler_kept_before(time.start_ns);
      return scaled(1 - gone_ns / static_cast<double>(time.duration_ns()));
    }
    case Edge::Kind::gpu_work: return scaled(gpu_share_kept(edge.subject));
    case Edge::Kind::collective: return scaled(share_kept(edge.subject));
    case Edge::Kind::gpu_wait:
      if (std::ranges::binary_search(unblocked_calls_, rank_.waits[edge.subject].span)) return {};
      break;
    case Edge::Kind::next_batch: {
      const Interval& wait = rank_.waits[edge.subject].time;
      const std::int64_t saved_ns = std::llround(saved_in(wait));
      if (saved_ns >= wait.duration_ns()) return {};
      return edge.delay_ns - saved_ns;
    }
  }
  return edge.delay_ns;
}

}  // namespace stepscope::analyzer
