#include "analyzer/rules/input/batch_making.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analyzer/link/host/loop_samples.h"
#include "analyzer/metrics/host/machine.h"
#include "analyzer/units.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

using trace::ThreadState;

std::map<trace::ThreadId, Coverage> times_of_making(const LinkedRank& rank,
                                                    const LoaderUse& loader) {
  std::map<trace::ThreadId, Coverage> by_thread;
  for (const trace::Span& span : rank.events.spans) {
    const Interval time = interval_of(span);
    if (rank.site(span).role != trace::Role::loader_work || !rank.steady.overlaps(time)) continue;
    if (rank.is_in_loop(span) == (loader.workers == 0) && !loader.hiccups.overlaps(time))
      by_thread[span.thread].add(time);
  }
  return by_thread;
}

// Time in a data set that is all a library's. The user's frames around the loader say nothing of
// it.
class LibraryTime {
 public:
  explicit LibraryTime(const Stacks& stacks) : frames_{stacks.frames} {}

  // Returns false if the data set has code of the user's on that stack.
  bool add(StackIndex stack, std::int64_t weight_ns) {
    std::vector<StackIndex> inside;
    std::size_t below_loader = 0;
    bool is_in_loader = false;
    for (StackIndex at = stack; at != frames_[stack].owner; at = frames_[at].caller) {
      inside.push_back(at);
      if (pytorch::is_fetch_file(frames_[at].file)) below_loader = inside.size();
      is_in_loader |= pytorch::is_loader_file(frames_[at].file);
    }
    // A data set of the user's may call PyTorch's own, such as a Subset.
    if (below_loader == 0 && (!is_in_loader || is_below_fetch(frames_[stack].owner))) return false;
    total_ns += weight_ns;
    std::set<Function> counted;
    for (std::size_t at = 0; at + 1 < below_loader; ++at) {
      const Frame& frame = frames_[inside[at]];
      if (frame.is_ours || pytorch::is_wrapper(frame.function) ||
          pytorch::is_nameless(frame.function))
        continue;
      if (!counted.emplace(frame.function, frame.file).second) continue;
      auto& [depth, sum_ns] = functions_[{frame.function, frame.file}];
      depth = std::max(depth, below_loader - at);
      sum_ns += weight_ns;
    }
    return true;
  }

  // The innermost function that still takes much of the time.
  Culprit worst() const {
    Culprit found;
    std::size_t deepest = 0;
    for (const auto& [function, use] : functions_) {
      if (5 * use.second < 2 * total_ns || use.first <= deepest) continue;
      deepest = use.first;
      const auto [name, file] = function;
      found = {.own_location = fmt::format("{}() in {}", name, file.substr(file.rfind('/') + 1)),
               .weight = use.second};
    }
    return found;
  }

  std::int64_t total_ns = 0;

 private:
  bool is_below_fetch(StackIndex at) const {
    while (at != no_stack && !pytorch::is_fetch_file(frames_[at].file)) at = frames_[at].caller;
    return at != no_stack;
  }

  using Function = std::pair<std::string_view, std::string_view>;

  const std::vector<Frame>& frames_;
  std::map<Function, std::pair<std::size_t, std::int64_t>> functions_;  // Their depth and time.
};

}  // namespace

BatchMaking::BatchMaking(const LinkedRank& rank, const LoaderUse& loader)
    : use_ns_{loader.use_ns()} {
  const std::map<trace::ThreadId, Coverage> making = times_of_making(rank, loader);
  StackTally tally{rank};
  LibraryTime libraries{rank.stacks};
  std::map<ThreadState, std::int64_t> ns_by_state;
  for (const Sample& sample : rank.stacks.samples) {
    const auto found = making.find(sample.thread);
    if (found == making.end()) continue;
    const std::int64_t weight_ns = weight_read_in(sample, found->second);
    if (weight_ns > 0 && !libraries.add(sample.stack, weight_ns))
      tally.add(sample.stack, weight_ns);
    ns_by_state[sample.state] += weight_ns;
  }
  line = std::ranges::max({tally.worst(), libraries.worst()}, {}, &Culprit::weight);
  const std::int64_t read_ns = tally.total() + libraries.total_ns;
  line_share = share_of(line.weight, read_ns);
  storage_share = share_of(ns_by_state[ThreadState::waiting_for_storage], read_ns);
  waiting_share = storage_share + share_of(ns_by_state[ThreadState::sleeping], read_ns);
  queued_share = share_of(ns_by_state[ThreadState::waiting_for_core], read_ns);

  const Machine machine{rank};
  const Interval time = time_after_warmup(rank);
  const std::optional<double> usable = machine.usable_cores(time);
  if (!usable) return;
  // Other ranks have as good a claim to the idle cores as this one.
  const double own = machine.mean(MachineCounter::cpu_time, time, Machine::Of::all);
  const double job = machine.mean(MachineCounter::job_cpu_time, time);
  const double part = job > 1.3 * own ? own / job : 1;
  cores = std::max(*usable * part, 1.0);
  const double batch_ns = share_of(loader.steady_ns, std::ssize(loader.requests));
  const double making_cpu_ns =
      loader.workers == 0 ? static_cast<double>(loader.make_ns.value_or(0)) * (1 - waiting_share)
                          : 0;
  loop_cpu_ns_ = std::clamp(machine.mean(MachineCounter::cpu_time, time) * batch_ns - making_cpu_ns,
                            0.0, static_cast<double>(use_ns_) * *cores);
  const double computing_share = std::max(1 - waiting_share, 0.05);
  most_workers = std::max<std::int64_t>(std::llround(std::floor(*cores / computing_share)), 1);
}

std::int64_t BatchMaking::pace_ns(std::int64_t make_ns, std::int64_t workers) const {
  if (workers == 0) return use_ns_ + make_ns;
  const double cpu_ns =
      static_cast<double>(make_ns) * (1 - waiting_share - queued_share) + loop_cpu_ns_;
  return std::max<std::int64_t>(
      {use_ns_, make_ns / workers, cores ? std::llround(cpu_ns / *cores) : 0});
}

}  // namespace stepscope::analyzer
