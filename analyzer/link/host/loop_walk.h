// Walks through the training loop's time, in the stretches in which nothing begins or ends.
#pragma once

#include <algorithm>
#include <vector>

#include "analyzer/link/linked_rank.h"

namespace stepscope::analyzer {

struct Stretch {
  Interval time;
  SpanIndex inside = no_span;  // The innermost open span.
  SpanIndex after = no_span;   // The one that ended last.
};

// Python frames and modules are around the work, and are none themselves.
inline bool is_loop_work(const LinkedRank& rank, const trace::Span& span) {
  const trace::Kind kind = rank.site(span).kind;
  return rank.is_in_loop(span) && kind != trace::Kind::frame && kind != trace::Kind::module;
}

// Goes by the spans that begin in that time and pass the test. The loop's threads take turns, so
// they are walked as one.
void walk_loop(const LinkedRank& rank, const Interval& time, auto&& test, auto&& visit) {
  std::vector<SpanIndex> open;
  std::int64_t now_ns = time.start_ns;
  SpanIndex last_ended = no_span;
  const auto spend = [&](SpanIndex inside, std::int64_t until_ns) {
    if (until_ns <= now_ns) return;
    visit(Stretch{{now_ns, until_ns}, inside, last_ended});
    now_ns = until_ns;
  };
  const auto advance = [&](std::int64_t time_ns) {
    for (; !open.empty(); open.pop_back()) {
      const std::int64_t end_ns = rank.events.spans[open.back()].end_ns();
      spend(open.back(), std::min(end_ns, time_ns));
      if (end_ns > time_ns) return;
      last_ended = open.back();
    }
    spend(no_span, time_ns);
  };
  for (const SpanIndex index : rank.spans_in(time)) {
    if (!test(index)) continue;
    advance(rank.events.spans[index].start_ns);
    open.push_back(index);
  }
  advance(time.end_ns);
}

}  // namespace stepscope::analyzer
