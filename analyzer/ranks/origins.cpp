// Follows each wait to the rank that began it.
//
// The last rank to reach a collective may itself have been held up in another group. What counts is
// the time since this group last met: if other groups held the last rank up for longer than they
// held the one that waits, and that makes up most of the wait, then the wait began wherever the
// last rank's own longest wait did. Meetings are taken in the order of their last arrival, so that
// one is known by then.
#include <algorithm>
#include <map>
#include <numeric>

#include "analyzer/ranks/meetings.h"

namespace stepscope::analyzer {
namespace {

void add_time_elsewhere(const RankCalls& rank, std::vector<CallContext>& contexts) {
  std::int64_t total_ns = 0;
  std::map<std::uint32_t, std::int64_t> total_at_last_ns;
  for (std::size_t call = 0; call < contexts.size(); ++call) {
    std::int64_t& at_last_ns = total_at_last_ns[contexts[call].group];
    contexts[call].elsewhere_ns = total_ns - at_last_ns;
    at_last_ns = total_ns += rank.calls[call].exposed_ns;
  }
}

// Of the call in another group that held its rank up for longest since this group's previous one.
std::uint32_t origin_of_delay(const Job& job, Member late) {
  const std::uint32_t group = job.context_of(late).group;
  std::uint32_t origin = CallContext::nobody;
  std::int64_t longest_ns = 0;
  for (Member earlier = late; earlier.call-- > 0 && job.context_of(earlier).group != group;) {
    if (job.call_of(earlier).exposed_ns <= longest_ns) continue;
    longest_ns = job.call_of(earlier).exposed_ns;
    origin = job.context_of(earlier).origin;
  }
  return origin;
}

void follow(Job& job, const Meeting& meeting) {
  const Member last = meeting.back();
  // If even the last to come stayed long, all of them may have waited for a rank without a trace.
  const bool waits_for_missing = job.group_of(last).has_missing_ranks &&
                                 job.time_of(last).duration_ns() > job.waiting_ns(meeting.front());
  std::optional<std::uint32_t> inherited;
  for (const Member member : meeting) {
    std::uint32_t& origin = job.contexts[member.rank][member.call].origin;
    const std::int64_t waiting_ns = job.waiting_ns(member);
    if (waits_for_missing) {
      origin = CallContext::missing_rank;
    } else if (waiting_ns <= 0) {
      origin = CallContext::nobody;
    } else if (job.context_of(last).elsewhere_ns - job.context_of(member).elsewhere_ns >
               waiting_ns / 2) {
      if (!inherited) inherited = origin_of_delay(job, last);
      origin = *inherited == member.rank ? CallContext::nobody : *inherited;
    } else {
      origin = last.rank;
    }
  }
}

}  // namespace

void follow_waits(Job& job) {
  for (std::size_t rank = 0; rank < job.calls.size(); ++rank) {
    add_time_elsewhere(job.calls[rank], job.contexts[rank]);
    for (CallContext& context : job.contexts[rank]) {
      if (job.groups[context.group].has_missing_ranks) context.origin = CallContext::missing_rank;
    }
  }
  std::vector<std::size_t> order(job.meetings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t at) {
    return std::pair{job.time_of(job.meetings[at].back()).start_ns, at};
  });
  for (const std::size_t at : order) follow(job, job.meetings[at]);
}

}  // namespace stepscope::analyzer
