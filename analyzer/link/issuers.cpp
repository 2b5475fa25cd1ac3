// A library's threads take the collectives of each kind in the order in which they were asked for.
#include "analyzer/link/issuers.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include "dialects/parallelism.h"
#include "dialects/pytorch/wrappers.h"

namespace stepscope::analyzer {
namespace {

class IssuerFinder {
 public:
  explicit IssuerFinder(const LinkedRank& rank) : rank_{rank} {}

  std::vector<SpanIndex> run() {
    std::vector<SpanIndex> issuers(rank_.collectives.size(), no_span);
    for (std::size_t at = 0; at < issuers.size(); ++at) {
      const Collective& collective = rank_.collectives[at];
      if (is_handed_over(collective)) continue;
      const SpanIndex call =
          rank_.enclosing(collective.span, [this](const trace::Span& span) { return asks(span); });
      issuers[at] = call == no_span ? collective.span : call;
      served_.push_back(call);
    }
    std::ranges::sort(served_);
    for (std::size_t at = 0; at < issuers.size(); ++at) {
      if (is_handed_over(rank_.collectives[at])) issuers[at] = take_call(rank_.collectives[at]);
    }
    return issuers;
  }

 private:
  bool is_handed_over(const Collective& collective) const {
    return collective.kernel == no_gpu_event &&
           !rank_.is_in_loop(rank_.events.spans[collective.span]);
  }

  bool asks(const trace::Span& span) {
    const auto [known, is_new] = asks_.try_emplace(span.site);
    if (is_new) known->second = pytorch::sign_of(rank_.name(span)).duty == pytorch::Duty::asks;
    return known->second;
  }

  // Gloo makes a reduce-scatter of all-reduces.
  std::deque<SpanIndex>& queue_for(SpanIndex span) {
    const Traffic traffic = traffic_of(rank_.name(rank_.events.spans[span]));
    return queues_[traffic == Traffic::reduce_scatter ? Traffic::all_reduce : traffic];
  }

  SpanIndex take_call(const Collective& collective) {
    for (; next_ < collective.span; ++next_) {
      const trace::Span& span = rank_.events.spans[next_];
      if (rank_.is_in_loop(span) && asks(span) && !std::ranges::binary_search(served_, next_))
        queue_for(next_).push_back(next_);
    }
    std::deque<SpanIndex>& calls = queue_for(collective.span);
    // The trace lacks the collective of a call from before a stretch without detail.
    while (!calls.empty() && rank_.undetailed.overlaps({rank_.events.spans[calls.front()].start_ns,
                                                        collective.time.start_ns}))
      calls.pop_front();
    if (calls.empty()) return no_span;
    const SpanIndex call = calls.front();
    calls.pop_front();
    return call;
  }

  const LinkedRank& rank_;
  std::unordered_map<trace::SiteId, bool> asks_;
  std::vector<SpanIndex> served_;  // The calls that hold their collective.
  std::map<Traffic, std::deque<SpanIndex>> queues_;
  SpanIndex next_ = 0;
};

}  // namespace

std::vector<SpanIndex> find_issuers(const LinkedRank& rank) { return IssuerFinder{rank}.run(); }

}  // namespace stepscope::analyzer
