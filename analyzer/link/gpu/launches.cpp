#include <algorithm>

#include "analyzer/link/passes.h"
#include "base/large_array.h"
#include "base/sort.h"

namespace stepscope::analyzer {
namespace {

// Spans by the id that GPU events call them, which is unique only within a source.
class SpansById {
 public:
  explicit SpansById(std::size_t most) { reserve_large(entries_, most); }

  void add(trace::SourceId source, std::int64_t id, SpanIndex span) {
    entries_.push_back({.id = id, .source = source, .span = span});
  }

  void sort() {
    if (!std::ranges::is_sorted(entries_)) sort_nearly_sorted(std::span{entries_}, std::identity{});
  }

  // The first to begin, if several have the id.
  SpanIndex find(trace::SourceId source, std::int64_t id) {
    // Work mostly runs in the order of its ids, so the search begins where the last one ended.
    constexpr std::size_t nearby = 8;
    const Entry wanted{id, source, 0};
    std::span<const Entry> range = entries_;
    if (last_ + nearby < range.size() && range[last_] < wanted && wanted < range[last_ + nearby])
      range = range.subspan(last_, nearby);
    last_ = std::to_address(std::ranges::lower_bound(range, wanted)) - entries_.data();
    const bool matches =
        last_ < entries_.size() && entries_[last_].id == id && entries_[last_].source == source;
    return matches ? entries_[last_].span : no_span;
  }

 private:
  struct Entry {
    std::int64_t id;
    trace::SourceId source;
    SpanIndex span;

    auto operator<=>(const Entry&) const = default;
  };

  std::vector<Entry> entries_;
  std::size_t last_ = 0;
};

}  // namespace

std::vector<Launch> link_launches(const trace::Catalog& catalog, const trace::RankEvents& events,
                                  const Nesting& nesting) {
  if (events.gpu.empty()) return {};
  const auto kind_of = [&](SpanIndex span) { return catalog[events.spans[span].site].kind; };

  SpansById calls{events.spans.size()};
  SpansById operators{events.spans.size()};
  for (SpanIndex index = 0; index < events.spans.size(); ++index) {
    const trace::Span& span = events.spans[index];
    if (span.correlation == trace::absent) continue;
    SpansById& spans = kind_of(index) == trace::Kind::runtime ? calls : operators;
    spans.add(catalog.source_of(span), span.correlation, index);
  }
  calls.sort();
  operators.sort();

  std::vector<Launch> launches;
  reserve_large(launches, events.gpu.size());
  for (const trace::GpuEvent& event : events.gpu) {
    const trace::SourceId source = catalog.source_of(event);
    Launch launch{.call = calls.find(source, event.correlation), .issued_ns = event.start_ns};
    launch.op = launch.call;
    while (launch.op != no_span && !trace::is_operation(kind_of(launch.op))) {
      launch.op = nesting.parent[launch.op];
    }
    // The call may be missing, or on a thread whose id the tracer got wrong.
    if (launch.op == no_span) launch.op = operators.find(source, event.operator_id);

    const SpanIndex issuer = launch.call != no_span ? launch.call : launch.op;
    if (issuer != no_span) launch.issued_ns = events.spans[issuer].start_ns;
    launches.push_back(launch);
  }
  return launches;
}

}  // namespace stepscope::analyzer
