#include "analyzer/rules/input/loader_use.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/steps/hung_steps.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

std::int64_t mean_ns(std::span<const Interval> jobs) {
  double total_ns = 0;
  for (const Interval& job : jobs) total_ns += static_cast<double>(job.duration_ns());
  return static_cast<std::int64_t>(total_ns / static_cast<double>(jobs.size()));
}

std::map<std::string, std::int64_t> waits_by_line(const LinkedRank& rank,
                                                  std::span<const BatchRequest> requests) {
  std::map<trace::SiteId, std::int64_t> wait_ns;
  for (const BatchRequest& request : requests)
    wait_ns[rank.attribution.of(request.span).place] += request.time.duration_ns();
  std::map<std::string, std::int64_t> by_name;
  for (const auto& [place, ns] : wait_ns) by_name[rank.place_name(place)] += ns;
  return by_name;
}

std::int64_t time_of_late_batches(const LinkedRank& rank) {
  std::int64_t sum_ns = 0;
  for (const Wait& wait : rank.waits) {
    if (wait.what == Wait::For::batch && wait.blocked) sum_ns += rank.steady.overlap_ns(wait.time);
  }
  return sum_ns;
}

Coverage find_hiccups(std::span<const BatchRequest> requests) {
  constexpr std::size_t most = 2;
  constexpr std::size_t fewest_requests = 10;  // For each hiccup.
  constexpr std::int64_t stands_apart = 5;
  std::vector<Interval> longest(std::min(requests.size() / fewest_requests, most) + 1);
  std::ranges::partial_sort_copy(requests | std::views::transform(&BatchRequest::time), longest,
                                 std::ranges::greater{}, &Interval::duration_ns,
                                 &Interval::duration_ns);
  while (longest.size() > 1 &&
         longest.rbegin()[1].duration_ns() <= stands_apart * longest.back().duration_ns())
    longest.pop_back();
  longest.pop_back();
  return Coverage{std::move(longest)};
}

}  // namespace

LoaderUse::LoaderUse(const LinkedRank& rank)
    : steady_ns{rank.paced.total_ns()},
      paused_ns{
          (rank.pauses.evaluations.time | rank.pauses.checkpoints.time).overlap_ns(rank.paced)},
      exposed_ns{rank.activity[Part::loader].overlap_ns(rank.paced)} {
  Batches batches = find_batches(rank);
  // An evaluation has its own loader, and its own rule.
  const auto is_outside = [&](const Interval& time) {
    return rank.steady.parts_in(time).empty() ||
           rank.pauses.evaluations.time.contains(time.start_ns);
  };
  std::int64_t making_ns = 0;
  for (const BatchRequest& request : batches.requests) {
    if (is_outside(request.time)) continue;
    requests.push_back(request);
    const std::int64_t ns = rank.steady.overlap_ns(request.time);
    wait_ns += ns;
    making_ns += request.makes_it ? ns : 0;
  }
  if (requests.empty()) return;
  late_ns = time_of_late_batches(rank);
  wait_ns_by_location = waits_by_line(rank, requests);
  location = costliest_of(wait_ns_by_location);

  std::vector<Interval> restart_times;
  for (const auto& [starting, first] : batches.restarts) {
    if (is_outside(starting)) continue;
    ++restarts;
    wait_ns += rank.steady.overlap_ns(starting);
    exposed_ns += rank.steady.overlap_ns(starting);
    restart_times.insert(restart_times.end(), {batches.requests[first - 1].time, starting,
                                               batches.requests[first].time});
  }
  restarting = Coverage{std::move(restart_times)};

  hiccups = find_hiccups(requests) - restarting;

  const auto is_unusual = [&](const Interval& time) {
    return is_outside(time) || 2 * hiccups.overlap_ns(time) > time.duration_ns();
  };
  if (2 * making_ns > wait_ns) {
    workers = 0;
    std::vector<Interval> jobs;
    for (const BatchRequest& request : requests) {
      if (request.makes_it) jobs.push_back(request.time);
    }
    if (!std::ranges::all_of(jobs, is_unusual)) std::erase_if(jobs, is_unusual);
    make_ns = mean_ns(jobs);
  } else if (std::vector<Interval>& jobs = batches.worker_jobs; !jobs.empty()) {
    workers = batches.workers();
    // A batch that was begun in the last steps may be the one that the job hangs on.
    const auto is_stuck = [&](const Interval& job) {
      return job.end_ns > rank.steady.parts().back().end_ns;
    };
    if (has_stood_still(rank) && !std::ranges::all_of(jobs, is_stuck))
      std::erase_if(jobs, is_stuck);
    if (!std::ranges::all_of(jobs, is_unusual)) std::erase_if(jobs, is_unusual);
    make_ns = mean_ns(jobs);
  }
}

std::int64_t LoaderUse::use_ns() const {
  return std::max<std::int64_t>((steady_ns - paused_ns - exposed_ns) / std::ssize(requests), 1);
}

std::optional<SummarizedWait> missed_loader_wait(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  SummarizedWait all;
  SummarizedWait steady;
  for (const trace::Step& step : steps_after_warmup(rank)) {
    const auto add_to = [&](SummarizedWait& sum) {
      sum.wait_ns += std::clamp<std::int64_t>(step.loader_wait_ns, 0, step.duration_ns);
      sum.steps_ns += step.duration_ns;
      ++sum.steps;
    };
    add_to(all);
    if (rank.steady.contains(step.start_ns)) add_to(steady);
  }
  const double share = share_of(all.wait_ns, all.steps_ns);
  const bool is_missed = share >= subject.thresholds[input_bound_share] &&
                         share > 2 * share_of(steady.wait_ns, steady.steps_ns);
  return is_missed ? std::optional{all} : std::nullopt;
}

bool hardly_waits(const Subject& subject, double least_share) {
  std::int64_t wait_ns = 0;
  std::int64_t steps_ns = 0;
  std::size_t summaries = 0;
  for (const trace::Step& step : steps_after_warmup(subject.rank)) {
    if (step.loader_wait_ns == trace::absent) return false;
    wait_ns += std::min(step.loader_wait_ns, step.duration_ns);
    steps_ns += step.duration_ns;
    summaries += step.has_stored_detail() ? 0 : 1;
  }
  return summaries > subject.rank.periods.size() && share_of(wait_ns, steps_ns) < least_share / 2;
}

NotChecked no_loader_seen(const LinkedRank& rank) {
  constexpr Wording remedy{
      .pytorch = "profile the loop over a DataLoader with ProfilerActivity.CPU",
      .engine = "use data::Loader, or give your wait the role loader_wait",
      .neutral = "give the wait for one the role loader_wait",
      .nsight = "in PyTorch, run the loop over a DataLoader under emit_nvtx()",
      .recorded_pytorch = "only a torch.utils.data.DataLoader is seen"};
  if (rank.events.facts.tool == trace::Tool::profiler && has_spans_of(rank, trace::Kind::op))
    return {"no step asks for a batch; profile the loop over a DataLoader"};
  return {"no step asks for a batch; " + remedy.for_trace(rank)};
}

}  // namespace stepscope::analyzer
