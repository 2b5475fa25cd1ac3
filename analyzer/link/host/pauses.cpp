// A recording's hooks give each pause its role. In other traces, pauses are known by their names.
#include <algorithm>
#include <optional>

#include "analyzer/link/host/process.h"
#include "analyzer/link/passes.h"
#include "dialects/pytorch/pauses.h"

namespace stepscope::analyzer {
namespace {

using trace::Role;

std::vector<Role> roles_by_site(const LinkedRank& rank) {
  const bool is_hooked = loop_process(rank).watched.evaluations;
  std::vector<Role> roles(rank.catalog.site_count());
  for (std::size_t at = 1; at < roles.size(); ++at) {
    const trace::Site& site = rank.catalog[static_cast<trace::SiteId>(at)];
    if (trace::is_pause(site.role)) {
      roles[at] = site.role;
    } else if (!is_hooked && !trace::is_on_gpu(site.kind)) {
      roles[at] = pytorch::pause_named(rank.catalog[site.name], site.kind);
    }
  }
  return roles;
}

// A collection holds the GIL, and so stops every thread of its process.
bool shares_process_with_loop(const LinkedRank& rank, const trace::Span& span) {
  const trace::Thread& own = rank.catalog.threads[span.thread];
  for (std::size_t at = 0; at < rank.loop_threads.size(); ++at) {
    if (!rank.loop_threads[at]) continue;
    const trace::Thread& other = rank.catalog.threads[static_cast<trace::ThreadId>(at)];
    if (other.source == own.source && other.pid == own.pid) return true;
  }
  return false;
}

// Tells the evaluations among the spans that are only named like one.
class Training {
 public:
  explicit Training(const LinkedRank& rank) {
    for (const trace::Span& span : rank.events.spans) {
      const trace::Site& site = rank.site(span);
      if (site.kind == trace::Kind::backward || site.role == Role::backward_pass ||
          site.role == Role::optimizer_step)
        time_.add(interval_of(span));
    }
  }

  bool is_around(const Interval& time) const {
    return !time_.parts().empty() && !time_.overlaps(time);
  }

 private:
  Coverage time_;
};

void add(Pauses& pauses, Interval time, SpanIndex span) {
  if (!pauses.each.empty()) {
    Interval& last = pauses.each.back().time;
    if (time.start_ns < last.end_ns) {
      if (time.end_ns <= last.end_ns) return;
      time.start_ns = last.end_ns;
    }
  }
  if (time.duration_ns() <= 0) return;
  pauses.each.push_back({time, span});
  pauses.time.add(time);
}

// A range for each batch leaves out the code between two batches.
Interval joined(const Pauses& earlier, const Interval& time, const Training& training) {
  if (earlier.each.empty()) return time;
  const Interval last = earlier.each.back().time;
  const Interval gap{last.end_ns, time.start_ns};
  const bool is_short =
      gap.duration_ns() > 0 && gap.duration_ns() < std::max(last.duration_ns(), time.duration_ns());
  return is_short && training.is_around(gap) ? Interval{gap.start_ns, time.end_ns} : time;
}

// A trainer may save the model before it leaves its evaluation.
Pauses without(const Pauses& pauses, const Coverage& other) {
  Pauses rest;
  for (const Pause& pause : pauses.each) {
    for (const Interval& part : other.gaps_in(pause.time)) add(rest, part, pause.span);
  }
  return rest;
}

}  // namespace

LoopPauses find_pauses(const LinkedRank& rank) {
  const std::vector<Role> roles = roles_by_site(rank);
  if (std::ranges::none_of(roles, trace::is_pause)) return {};
  LoopPauses all;
  std::optional<Training> training;
  for (SpanIndex at = 0; at < rank.events.spans.size(); ++at) {
    const trace::Span& span = rank.events.spans[at];
    const Role role = roles[static_cast<std::size_t>(span.site)];
    if (role == Role::none) continue;
    Interval time = interval_of(span);
    if (role == Role::garbage_collection) {
      if (shares_process_with_loop(rank, span)) add(all.collections, time, at);
      continue;
    }
    if (!rank.is_in_loop(span)) continue;
    if (role == Role::checkpoint) {
      const SpanIndex caller = rank.nesting.parent[at];
      if (caller == no_span || !pytorch::pickles_tensor(rank.name(rank.events.spans[caller])))
        add(all.checkpoints, time, at);
      continue;
    }
    if (rank.site(span).role != role) {
      if (!training) training.emplace(rank);
      if (!training->is_around(time)) continue;
      time = joined(all.evaluations, time, *training);
    }
    add(all.evaluations, time, at);
  }
  all.evaluations = without(all.evaluations, all.checkpoints.time);
  return all;
}

}  // namespace stepscope::analyzer
