// Costs that are paid once: the script's own code before it trains, and a device's first calls.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/host/loop_samples.h"
#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/pytorch/pauses.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;

// Of the run, and in seconds, that the script's own code takes before the first step.
constexpr Threshold least_share{"slow-startup-share", 0.25};
constexpr Threshold least_seconds{"slow-startup-seconds", 0.5};
// Of the time that findings are about.
constexpr Threshold first_calls_share{"slow-startup-first-calls-share", 0.5};

// Of the script's start-up. The fix is not going to be about a line that takes less.
constexpr double least_part = 0.05;
// A call to the driver that takes this long is loading something.
constexpr std::int64_t slow_call_ns = 10'000'000;

// Step 0 begins at the first batch or module, and so may hold a pass that only prepares the data.
// Training begins with the last call, before the first backward pass, that step 1 also begins with.
std::int64_t start_of_training_ns(const LinkedRank& rank) {
  const trace::Step& first = rank.steps[0];
  if (rank.steps.size() < 2 || !rank.steps[1].has_detail) return first.start_ns;
  const auto later = rank.spans_in(interval_of(rank.steps[1]));
  const auto opening = std::ranges::find_if(later, [&](SpanIndex at) {
    const trace::Span& span = rank.events.spans[at];
    return rank.is_in_loop(span) && !rank.pauses.evaluations.time.contains(span.start_ns) &&
           (rank.site(span).role == Role::loader_wait || span.module != trace::TextId{});
  });
  if (opening == later.end()) return first.start_ns;
  const trace::Span& model = rank.events.spans[*opening];
  std::int64_t start_ns = first.start_ns;
  for (const SpanIndex at : rank.spans_in(interval_of(first))) {
    const trace::Span& span = rank.events.spans[at];
    if (rank.site(span).role == Role::backward_pass) return start_ns;
    if (span.site == model.site && span.module == model.module) start_ns = span.start_ns;
  }
  return first.start_ns;
}

struct Startup {
  explicit Startup(const LinkedRank& rank) : own{rank} {
    const std::optional<trace::ThreadId> thread = script_thread(rank);
    const Stacks& stacks = rank.stacks;
    const trace::Step& first = rank.steps[0];
    const Coverage before{{{start_of_time_ns, start_of_training_ns(rank)}}};
    const Coverage time = before - rank.pauses.evaluations.time - rank.activity[Part::compile];

    // What later steps do too, such as a rollout, is training.
    std::set<StackIndex> recurring;
    for (const Sample& sample : stacks.samples_in({first.end_ns(), rank.steps.back().end_ns()})) {
      if (sample.thread == thread) recurring.insert(stacks.frames[sample.stack].users);
    }
    for (const Sample& sample : stacks.samples_in({start_of_time_ns, first.end_ns()})) {
      if (sample.thread != thread) continue;
      const StackIndex users = stacks.frames[sample.stack].users;
      if (users == no_stack) continue;
      if (sample.time.start_ns >= first.start_ns && recurring.contains(users)) continue;
      const std::int64_t ns = weight_read_in(sample, time);
      // Only what the user's innermost line calls counts: an imported file may be the user's own.
      bool is_ours = false;
      bool is_librarys = false;
      for (StackIndex at = sample.stack; at != users; at = stacks.frames[at].caller) {
        const Frame& frame = stacks.frames[at];
        is_ours |= frame.is_ours && pytorch::starts_recording(frame.function);
        is_librarys |= pytorch::starts_library(frame.file, frame.function);
      }
      if (is_ours) {
        recorders_ns += ns;
      } else if (!is_librarys) {
        own.add(sample.stack, ns);
      }
    }
  }

  StackTally own;
  std::int64_t recorders_ns = 0;
};

Verdict check_script(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const auto& wall = subject.figures.host.wall_time;
  if (!wall || rank.steps.empty() || rank.steps[0].number != 0 || rank.window != StepTable{}.window)
    return Clean{};
  const Startup startup{rank};
  const std::int64_t own_ns = startup.own.total();
  const double share = share_of(own_ns, wall->total_ns() - startup.recorders_ns);
  const double threshold = subject.thresholds[least_share];
  if (share < threshold || static_cast<double>(own_ns) < subject.thresholds[least_seconds] * 1e9 ||
      own_ns == 0)
    return Clean{};

  const std::vector<Culprit> culprits = startup.own.culprits();
  const Culprit& worst = culprits.front();
  std::map<std::string, std::int64_t> ns_by_location;
  std::int64_t saving_ns = 0;
  for (const Culprit& each : culprits) {
    const bool is_in_same_function = !worst.function.empty() && each.function == worst.function;
    if (&each != &worst && !is_in_same_function && share_of(each.weight, own_ns) < least_part)
      continue;
    ns_by_location[each.location] += each.weight;
    saving_ns += each.weight;
  }
  return Diagnosis{
      {.title = "The script is slow to start training",
       .summary = fmt::format(
           "{} before the first step, imports aside, which is {} of the run; {} of that in {}",
           format_duration(own_ns), format_share(share), format_duration(worst.weight),
           worst.describe()),
       .location = worst.location,
       .fix = "Do this work once and load its result from a file, or do it for each batch in the "
              "loader's workers.",
       .assumption = "Assumes that the result loads in no time. It is saved once in each run.",
       .evidence = {{"share_of_run", share}, {"own_ns", own_ns}},
       .observed_ns = own_ns,
       .saving_ns = saving_ns}}
      .at(weigh_places(ns_by_location, share, threshold));
}

// The slow calls that are the first of their name or, for a launch, of their kernel.
std::vector<SpanIndex> slow_first_calls(const LinkedRank& rank) {
  std::set<SpanIndex> first_launches;
  std::set<trace::TextId> seen;
  for (const GpuIndex at : rank.work_by_issue) {
    const trace::Site& site = rank.site(rank.events.gpu[at]);
    if (site.kind == Kind::kernel && seen.insert(site.name).second)
      first_launches.insert(rank.launches[at].call);
  }
  Coverage waiting;
  for (const Wait& wait : rank.waits) {
    if (wait.blocked) waiting.add(wait.time);
  }
  std::vector<SpanIndex> calls;
  for (SpanIndex at = 0; at < rank.events.spans.size(); ++at) {
    const trace::Span& span = rank.events.spans[at];
    const trace::Site& site = rank.site(span);
    if (site.kind != Kind::runtime || site.role == Role::sync || !rank.is_in_loop(span)) continue;
    const bool is_first = seen.insert(site.name).second;
    if (span.duration_ns < slow_call_ns || (!is_first && !first_launches.contains(at))) continue;
    const Interval time = interval_of(span);
    const bool gpu_is_idle = 2 * rank.activity[Part::compute].overlap_ns(time) < span.duration_ns;
    if (gpu_is_idle && !waiting.contains(span.start_ns) && rank.steady.contains(span.start_ns))
      calls.push_back(at);
  }
  return calls;
}

Verdict check_first_calls(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  if (!rank.has_gpu_work()) return Clean{};
  const std::vector<SpanIndex> calls = slow_first_calls(rank);
  Coverage time;
  Places places{rank};
  for (const SpanIndex at : calls) {
    time.add(interval_of(rank.events.spans[at]));
    places.add(at, rank.events.spans[at].duration_ns);
  }
  const double share = share_of(time.total_ns(), rank.steady.total_ns());
  if (calls.empty() || share < subject.thresholds[first_calls_share]) return Clean{};

  const trace::Span& longest = rank.events.spans[std::ranges::max(
      calls, {}, [&](SpanIndex at) { return rank.events.spans[at].duration_ns; })];
  constexpr Wording fix{
      .pytorch =
          "Run the model a few times before profiling, or give the profiler a schedule "
          "with wait and warmup. Until then the other figures say little.",
      .engine = "Record more steps, so that the first can be set aside as warm-up.",
      .neutral =
          "Run the model a few times before profiling. Until then the other figures say little.",
      .recorded_pytorch = "Record more steps, so that the first can be set aside as warm-up."};
  return Diagnosis{
      {.title = "The trace shows mostly the GPU's start",
       .summary = fmt::format("{} of it goes to {}, such as {} in the first {}",
                              format_share(share), format_count(std::ssize(calls), "first call"),
                              format_duration(longest.duration_ns), rank.name(longest)),
       .location = places.costliest(),
       .fix = fix.for_trace(rank),
       .assumption = "Assumes that later calls find everything loaded. A process pays this once.",
       .evidence = {{"share_of_trace", share}, {"first_calls", std::ssize(calls)}},
       .observed_ns = time.total_ns(),
       .saving_ns = time.total_ns()}};
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  Verdict verdict = check_first_calls(subject);
  // A profiler starts where it is told to, and so shows no start-up.
  if (!std::holds_alternative<Clean>(verdict) || rank.events.facts.tool != trace::Tool::recorder)
    return verdict;
  if (script_thread(rank)) return check_script(subject);
  const auto& wall = subject.figures.host.wall_time;
  const bool may_be_slow =
      wall && share_of(wall->startup_ns, wall->total_ns()) >= subject.thresholds[least_share] &&
      static_cast<double>(wall->startup_ns) >= subject.thresholds[least_seconds] * 1e9;
  if (!may_be_slow) return Clean{};
  return NotChecked{"start-up is long, but the trace has no Python stacks that show its code"};
}

}  // namespace

Rule slow_startup_rule() {
  return {.name = "slow-startup",
          .thresholds = {least_share, least_seconds, first_calls_share},
          .check = check};
}

}  // namespace stepscope::analyzer
