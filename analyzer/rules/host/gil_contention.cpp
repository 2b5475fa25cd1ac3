// The loop needs the GIL back after every operator, and another thread of its process has it.
#include <fmt/format.h>

#include <map>

#include "analyzer/evidence/places.h"
#include "analyzer/link/gpu/gpu_presence.h"
#include "analyzer/link/host/loop_samples.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/rules/host/stretches.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Of step time.
constexpr Threshold least_share{"gil-contention-share", 0.05};
constexpr std::int64_t fewest_readings = 5;

bool waits(const Sample& sample) { return sample.state == trace::ThreadState::waiting_for_gil; }

struct Contention {
  explicit Contention(const LinkedRank& rank) : holders{rank} {}

  std::int64_t read_ns = 0;
  std::int64_t waiting_ns = 0;
  std::int64_t readings = 0;
  StackTally holders;
  std::map<std::string_view, std::int64_t> held_ns_by_thread;
};

Contention read_contention(const LinkedRank& rank, trace::ThreadId loop) {
  Contention found{rank};
  const Coverage time = judged_time(rank) - rank.pauses.collections.time;
  const std::int64_t pid = rank.catalog.threads[loop].pid;
  for (const Sample& sample : rank.stacks.samples) {
    const trace::Thread& thread = rank.catalog.threads[sample.thread];
    const std::int64_t weight_ns = thread.pid == pid ? weight_read_in(sample, time) : 0;
    if (weight_ns == 0) continue;
    if (sample.thread == loop) {
      found.read_ns += weight_ns;
      found.waiting_ns += waits(sample) ? weight_ns : 0;
      found.readings += waits(sample) ? sample.count : 0;
    } else if (sample.holds_gil && !sample.is_collecting &&
               !rank.loop_threads[static_cast<std::size_t>(sample.thread)]) {
      found.holders.add(sample.stack, weight_ns);
      found.held_ns_by_thread[thread.name] += weight_ns;
    }
  }
  return found;
}

// Where the detail has caught the waits, they are taken out there; the rest from all host work.
Edit without_waits(const LinkedRank& rank, double share) {
  Edit edit;
  auto left_ns = static_cast<std::int64_t>(share * static_cast<double>(rank.steady.total_ns()));
  std::vector<Interval> shortened;
  for (const StretchGroup& group : find_stretches(rank)) {
    std::int64_t weight_ns = 0;
    for (const auto& reading : group.readings)
      weight_ns += waits(*reading.sample) ? reading.weight_ns : 0;
    if (weight_ns == 0) continue;
    group.shorten(group.time_of(weight_ns), edit);
    left_ns -= group.time_of(weight_ns);
    shortened.insert(shortened.end(), group.times.begin(), group.times.end());
  }
  const Coverage rest = rank.steady - Coverage{std::move(shortened)};
  if (left_ns <= 0) return edit;
  for (const Interval& time : rest.parts())
    edit.scale_host(time, std::max(1 - share_of(left_ns, rest.total_ns()), 0.0));
  return edit;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const std::optional<trace::ThreadId> loop = script_thread(rank);
  if (!loop) return Clean{};
  const Contention found = read_contention(rank, *loop);
  const double share = share_of(found.waiting_ns, found.read_ns);
  const double threshold = subject.thresholds[least_share];
  if (share < threshold || found.readings < fewest_readings || found.holders.total() == 0)
    return Clean{};
  if (rank.has_gpu_work() && share_of(rank.activity[Part::compute].overlap_ns(rank.paced),
                                      rank.paced.total_ns()) > 1 - threshold)
    return Clean{};

  const Culprit holder = found.holders.worst();
  const std::string thread{costliest_of(found.held_ns_by_thread)};
  const std::string who = thread.empty() ? "another thread" : "the thread " + thread;
  Finding finding{
      .title = "The loop waits for the GIL",
      .summary = fmt::format("{} of step time, while {} holds it, mostly in {}",
                             format_share(share), who, holder.describe()),
      .location = holder.location,
      .fix =
          "Move that thread's work into another process, or have it sleep or block instead of "
          "polling. "
          "Threads help only with work that releases the GIL, as file reads and large array "
          "operations do.",
      .assumption = "Assumes that the loop then gets the GIL at once.",
      .evidence = {{"share_of_step_time", share}, {"thread", thread}, {"samples", found.readings}},
      .observed_ns = found.waiting_ns};
  if (!rank.periods.empty()) return Diagnosis{std::move(finding), without_waits(rank, share)};
  if (const std::int64_t steps = std::ssize(steps_after_warmup(rank));
      steps > 0 && !may_use_gpu(rank))
    finding.saving_ns = finding.saving_ns_per_step = finding.saving_alone_ns_per_step =
        found.waiting_ns / steps;
  return Diagnosis{std::move(finding)};
}

}  // namespace

Rule gil_contention_rule() {
  return {.name = "gil-contention",
          .needs = {Need::thread_states},
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
