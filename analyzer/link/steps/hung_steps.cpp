#include "analyzer/link/steps/hung_steps.h"

#include <algorithm>

#include "trace/model/standstill.h"

namespace stepscope::analyzer {
namespace {

std::optional<trace::Standstill> lasting_standstill(const trace::Source& source) {
  std::optional<trace::Standstill> standstill = trace::read_standstill(source);
  if (standstill && (standstill->resumed_ns || standstill->is_flight_record)) return std::nullopt;
  return standstill;
}

}  // namespace

bool has_stood_still(const LinkedRank& rank) {
  return std::ranges::any_of(rank.events.sources, [&](trace::SourceId id) {
    return lasting_standstill(rank.catalog.sources[id]).has_value();
  });
}

bool has_hung(const LinkedRank& rank, const trace::Step& step) {
  if (step.inferred) return false;
  const auto standstill = lasting_standstill(rank.catalog.sources[step.source]);
  return standstill && standstill->last_step && step.number > *standstill->last_step;
}

// A standstill has its source's clock and the spans have the model's, so only lengths are compared.
void cut_off_hang(const LinkedRank& rank, std::vector<Interval>& windows) {
  std::int64_t least_ns = 0;  // Half of the standstill.
  for (const trace::SourceId id : rank.events.sources) {
    const auto standstill = lasting_standstill(rank.catalog.sources[id]);
    if (standstill && !standstill->collectives.calls.empty())
      least_ns = std::max(least_ns, standstill->seen_ns / 2 - standstill->since_ns / 2);
  }
  if (least_ns == 0) return;
  std::optional<std::int64_t> wait_ns;
  for (const trace::Span& span : rank.events.spans) {
    if (span.duration_ns >= least_ns)
      wait_ns = std::max(wait_ns.value_or(span.start_ns), span.start_ns);
  }
  for (Interval& window : windows) {
    if (wait_ns > window.start_ns) window.end_ns = std::min(window.end_ns, *wait_ns);
  }
}

}  // namespace stepscope::analyzer
