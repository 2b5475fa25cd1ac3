#include "inputs/ranges_as_steps.h"

#include <algorithm>
#include <map>

#include "base/intervals.h"
#include "trace/model/kinship.h"
#include "trace/model/range_steps.h"

namespace stepscope::inputs {
namespace {

// In order of their end.
std::vector<trace::Span> find_ranges(recorder::StepRange& wanted, const trace::Catalog& catalog,
                                     const trace::RankEvents& events) {
  std::map<trace::SiteId, bool> site_matches;
  std::vector<trace::Span> ranges;
  for (const trace::Span& span : events.spans) {
    if (catalog[span.site].kind != trace::Kind::range) continue;
    const auto [known, is_new] = site_matches.try_emplace(span.site);
    if (is_new) known->second = wanted.matches(catalog.name(span.site));
    if (known->second) ranges.push_back(span);
  }
  // A loader's workers run beside the loop, so their ranges count only if the loop has none.
  const auto assists = [&](const trace::Span& span) {
    return trace::assists(catalog.sources[catalog.source_of(span)]);
  };
  if (!std::ranges::all_of(ranges, assists)) std::erase_if(ranges, assists);
  std::ranges::stable_sort(ranges, {}, &trace::Span::end_ns);
  return ranges;
}

void replace_steps(std::span<const trace::Span> ranges, trace::Catalog& catalog,
                   trace::RankEvents& events) {
  Coverage undetailed;
  for (const trace::Step& step : events.steps) {
    if (!step.has_detail) undetailed.add(interval_of(step));
  }
  events.steps.clear();
  const trace::SourceId source = catalog.source_of(ranges.front());
  for (const trace::Span& range : ranges) {
    if (!events.steps.empty() && range.start_ns < events.steps.back().end_ns()) {
      catalog.sources[source].note(trace::HealthCause::repaired_input, 1, trace::ranges_overlapped);
      continue;
    }
    events.steps.push_back({.number = std::ssize(events.steps),
                            .start_ns = range.start_ns,
                            .duration_ns = range.duration_ns,
                            .source = source,
                            .has_detail = !undetailed.overlaps(interval_of(range))});
  }
}

}  // namespace

void make_ranges_steps(recorder::StepRange& wanted, trace::Model& model) {
  for (trace::RankEvents& events : model.ranks) {
    const std::vector<trace::Span> ranges = find_ranges(wanted, model.catalog, events);
    if (ranges.empty()) continue;
    replace_steps(ranges, model.catalog, events);
    for (const trace::SourceId id : events.sources)
      std::erase_if(model.catalog.sources[id].step_sources, trace::counts_ranges);
    model.catalog.sources[events.steps.front().source].step_sources.push_back(
        {wanted.source_name(), std::ssize(ranges)});
  }
}

}  // namespace stepscope::inputs
