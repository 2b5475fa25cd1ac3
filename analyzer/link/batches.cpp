#include "analyzer/link/batches.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "base/statistics.h"
#include "dialects/pytorch/names.h"

namespace stepscope::analyzer {
namespace {

using trace::Role;

// Keeps the starts whose first batch came from a worker that had made none before.
void keep_true_restarts(Batches& batches, std::span<const std::int64_t> first_jobs_ns) {
  std::erase_if(batches.restarts, [&](const Restart& restart) {
    if (restart.first_request >= batches.requests.size()) return true;
    const auto next = std::ranges::lower_bound(first_jobs_ns, restart.starting.start_ns);
    return restart.first_request == 0 || next == first_jobs_ns.end() ||
           *next > batches.requests[restart.first_request].time.end_ns;
  });
}

std::int64_t most_at_once(std::span<const Interval> jobs) {
  std::priority_queue<std::int64_t, std::vector<std::int64_t>, std::greater<>> ends_ns;
  std::int64_t most = 0;
  for (const Interval& job : jobs) {
    while (!ends_ns.empty() && ends_ns.top() <= job.start_ns) ends_ns.pop();
    ends_ns.push(job.end_ns);
    most = std::max(most, std::ssize(ends_ns));
  }
  return most;
}

}  // namespace

std::int64_t Batches::workers() const {
  return std::max(most_at_once(worker_jobs), std::ssize(worker_names));
}

std::int64_t Batches::pace_ns() const {
  std::vector<std::int64_t> making_ns(worker_jobs.size());
  std::ranges::transform(worker_jobs, making_ns.begin(), &Interval::duration_ns);
  return lower_median(std::move(making_ns)) / std::max<std::int64_t>(workers(), 1);
}

Batches find_batches(const LinkedRank& rank) {
  Batches batches;
  std::set<trace::ThreadId> workers;
  std::vector<std::int64_t> first_jobs_ns;
  const auto is_work = [&](const trace::Span& span) {
    return rank.site(span).role == Role::loader_work;
  };
  for (SpanIndex index = 0; index < rank.events.spans.size(); ++index) {
    const trace::Span& span = rank.events.spans[index];
    if (rank.site(span).kind == trace::Kind::range && pytorch::is_loader_start(rank.name(span)) &&
        rank.is_in_loop(span)) {
      batches.restarts.push_back({interval_of(span), batches.requests.size()});
    }
    if (!is_work(span) && rank.site(span).role != Role::loader_wait) continue;
    if (!rank.is_in_loop(span)) {
      if (is_work(span) && rank.enclosing(rank.nesting.parent[index], is_work) == no_span) {
        batches.worker_jobs.push_back(interval_of(span));
        batches.worker_names.insert(rank.catalog.threads[span.thread].name);
        if (workers.insert(span.thread).second) first_jobs_ns.push_back(span.start_ns);
      }
    } else if (batches.requests.empty() || !batches.requests.back().time.contains(span.start_ns)) {
      batches.requests.push_back({interval_of(span), index, is_work(span)});
    } else {
      batches.requests.back().makes_it = is_work(span);
    }
  }
  keep_true_restarts(batches, first_jobs_ns);
  return batches;
}

}  // namespace stepscope::analyzer
