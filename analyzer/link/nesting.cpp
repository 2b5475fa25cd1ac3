#include <algorithm>
#include <limits>

#include "analyzer/link/passes.h"
#include "base/large_array.h"
#include "base/parallel.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;

struct Open {
  SpanIndex index;
  std::int64_t end_ns;
};

// Gives each moment of a thread to the span that began last of those that are open. Unlike
// subtracting children, this stays right when spans cross.
class SelfTimer {
 public:
  void open(SpanIndex index, const trace::Span& span, Durations& self_ns) {
    advance(span.start_ns, self_ns);
    open_.push_back({index, span.end_ns()});
  }

  void advance(std::int64_t time_ns, Durations& self_ns) {
    for (; !open_.empty(); open_.pop_back()) {
      const Open& innermost = open_.back();
      const std::int64_t until_ns = std::clamp(innermost.end_ns, now_ns_, time_ns);
      self_ns.add(innermost.index, until_ns - now_ns_);
      now_ns_ = until_ns;
      if (innermost.end_ns > time_ns) break;
    }
    now_ns_ = time_ns;
  }

 private:
  std::vector<Open> open_;
  std::int64_t now_ns_ = 0;
};

std::vector<SpanIndex> find_parents(const trace::Catalog& catalog,
                                    std::span<const trace::Span> spans) {
  std::vector<SpanIndex> parents;
  reserve_large(parents, spans.size());
  std::vector<std::vector<Open>> open_by_thread(catalog.threads.size());
  for (SpanIndex index = 0; index < spans.size(); ++index) {
    const trace::Span& span = spans[index];
    std::vector<Open>& open = open_by_thread[static_cast<std::size_t>(span.thread)];
    while (!open.empty() && open.back().end_ns <= span.start_ns) open.pop_back();
    parents.push_back(open.empty() ? no_span : open.back().index);
    // A send or a receive that outlasts its call goes on beside the thread's next work.
    const bool is_left_running = !open.empty() && span.end_ns() > open.back().end_ns &&
                                 catalog[span.site].role == trace::Role::collective;
    open.push_back({index, is_left_running ? open.back().end_ns : span.end_ns()});
  }
  return parents;
}

Durations find_self_times(const trace::Catalog& catalog, std::span<const trace::Span> spans) {
  Durations self_ns{spans.size()};
  std::vector<SelfTimer> timers(catalog.threads.size());
  for (SpanIndex index = 0; index < spans.size(); ++index) {
    const trace::Span& span = spans[index];
    const Kind kind = catalog[span.site].kind;
    if (kind == Kind::frame || kind == Kind::module) continue;
    timers[static_cast<std::size_t>(span.thread)].open(index, span, self_ns);
  }
  for (SelfTimer& timer : timers) timer.advance(std::numeric_limits<std::int64_t>::max(), self_ns);
  return self_ns;
}

}  // namespace

Nesting link_nesting(const trace::Catalog& catalog, std::span<const trace::Span> spans) {
  Nesting nesting;
  run_together(spans.size(), {[&] { nesting.self_ns = find_self_times(catalog, spans); },
                              [&] { nesting.parent = find_parents(catalog, spans); }});
  return nesting;
}

}  // namespace stepscope::analyzer
