#include "analyzer/metrics/steps/step_parts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analyzer/link/steps/steps.h"
#include "analyzer/link/wrapper_hooks.h"
#include "analyzer/metrics/steps/overhead.h"
#include "analyzer/replay/critical_path.h"
#include "analyzer/replay/profiler_cost.h"

namespace stepscope::analyzer {
namespace {

constexpr std::size_t most_path_entries = 30;

struct NsBySite {
  std::int64_t& operator[](trace::SiteId site) { return ns[static_cast<std::size_t>(site)]; }

  std::vector<std::int64_t> ns;
};

// A wrapper's hook counts as one, and takes its time from the operator around it.
void add_outermost_operators(const LinkedRank& rank, const Coverage& time, NsBySite& totals) {
  const WrapperHooks hooks{rank};
  trace::SiteId outermost{};
  std::int64_t counted_until_ns = 0;
  std::int64_t hook_until_ns = 0;
  for (const trace::Span& span : rank.events.spans) {
    const bool is_hook = span.start_ns >= hook_until_ns && !hooks.owner_of(span).empty();
    if ((span.end_ns() <= counted_until_ns && !is_hook) || !rank.is_in_loop(span)) continue;
    const trace::Kind kind = rank.site(span).kind;
    if (kind != trace::Kind::op && kind != trace::Kind::backward && !is_hook) continue;
    if (is_hook) hook_until_ns = span.end_ns();
    if (span.end_ns() <= counted_until_ns) {
      const std::int64_t ns = time.overlap_ns(interval_of(span));
      totals[outermost] -= ns;
      totals[span.site] += ns;
      continue;
    }
    outermost = span.site;
    totals[span.site] +=
        time.overlap_ns({std::max(span.start_ns, counted_until_ns), span.end_ns()});
    counted_until_ns = span.end_ns();
  }
}

std::vector<CriticalPath::Entry> costliest(const LinkedRank& rank, const NsBySite& totals) {
  std::map<std::pair<std::string_view, bool>, std::int64_t> by_name;
  for (std::size_t at = 0; at < totals.ns.size(); ++at) {
    const auto site = static_cast<trace::SiteId>(at);
    const std::int64_t ns = totals.ns[at];
    if (ns > 0) by_name[{rank.catalog.name(site), trace::is_on_gpu(rank.catalog[site].kind)}] += ns;
  }
  std::vector<CriticalPath::Entry> entries;
  entries.reserve(by_name.size());
  for (const auto& [key, ns] : by_name) entries.push_back({std::string{key.first}, key.second, ns});
  std::ranges::stable_sort(entries, std::ranges::greater{}, &CriticalPath::Entry::total_ns);
  entries.resize(std::min(entries.size(), most_path_entries));
  entries.shrink_to_fit();
  return entries;
}

// Detail holds up the host. It takes nothing from a part in which a GPU is at work.
void take_out_detail(const LinkedRank& rank, ByPart<std::int64_t>& steady_ns) {
  const ProfilerCost cost{rank};
  if (!cost.is_known()) return;
  for (const Part part : all_parts) {
    if (rank.has_gpu_work() && part < Part::loader) continue;
    const Coverage time = rank.activity[part] & rank.paced;
    double cost_ns = 0;
    for (const Interval& each : time.parts()) cost_ns += cost.in(each);
    steady_ns[part] -= std::llround(cost_ns);
  }
}

}  // namespace

StepParts step_parts(const LinkedRank& rank) {
  StepParts parts;
  for (const Part part : all_parts)
    parts.steady_ns[part] = rank.activity[part].overlap_ns(rank.paced);
  // The shares then divide the step time that the report gives.
  if (has_own_times(
          std::span{rank.step_facts}.subspan(rank.warmup_steps, steps_after_warmup(rank).size())))
    take_out_detail(rank, parts.steady_ns);
  return parts;
}

CriticalPath critical_path(const LinkedRank& rank, const Graph& graph) {
  CriticalPath path;
  NsBySite totals{std::vector<std::int64_t>(rank.catalog.site_count())};
  std::vector<Interval> on_host;
  walk_critical_path(graph, [&](const PathLink& link) {
    const auto& [time, edge] = link;
    const std::int64_t ns = time.duration_ns();
    switch (edge.kind) {
      case Edge::Kind::host_work: on_host.push_back(time); break;
      case Edge::Kind::gpu_work:
        path.gpu_ns += ns;
        totals[rank.events.gpu[edge.subject].site] += ns;
        break;
      case Edge::Kind::untraced: path.gpu_ns += ns; break;
      case Edge::Kind::collective: {
        const Collective& collective = rank.collectives[edge.subject];
        path.communication_ns += ns;
        totals[collective.kernel == no_gpu_event ? rank.events.spans[collective.span].site
                                                 : rank.events.gpu[collective.kernel].site] += ns;
        break;
      }
      case Edge::Kind::next_batch: path.loader_ns += ns; break;
      case Edge::Kind::gpu_wait:
      case Edge::Kind::latency: path.latency_ns += ns; break;
    }
  });
  std::ranges::reverse(on_host);
  const Coverage host{std::move(on_host)};
  const Coverage own_work = host - rank.activity[Part::loader];
  path.host_ns = own_work.total_ns();
  path.loader_ns += host.total_ns() - path.host_ns;
  add_outermost_operators(rank, own_work, totals);
  path.entries = costliest(rank, totals);
  return path;
}

}  // namespace stepscope::analyzer
