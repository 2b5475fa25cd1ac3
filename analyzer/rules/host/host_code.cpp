// Code on the host that holds the step up: Python between operators or, beside an idle GPU, an
// operator that runs on the CPU.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/gpu/gpu_presence.h"
#include "analyzer/link/host/loop_samples.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/host/machine.h"
#include "analyzer/metrics/host/stack_tally.h"
#include "analyzer/rules/host/host_code_advice.h"
#include "analyzer/rules/host/stretches.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/pytorch/stacks.h"

namespace stepscope::analyzer {
namespace {

using trace::Kind;
using trace::Role;
using trace::ThreadState;

// Of step time.
constexpr Threshold least_share{"host-code-share", 0.1};
// Of that share. A place that costs less is left out, since no one change would remove many such.
constexpr double least_part = 0.3;
// In a step that is shorter still, calling operators costs as much.
constexpr std::int64_t least_ns_per_step = 200'000;
constexpr std::size_t fewest_steps_to_recur = 3;
constexpr std::int64_t longest_first_call_ns = 10'000'000;

bool is_in(const LinkedRank& rank, SpanIndex span, Role role) {
  return rank.enclosing(span, [&](const trace::Span& each) {
    return rank.site(each).role == role;
  }) != no_span;
}

bool is_operator(const LinkedRank& rank, SpanIndex span) {
  if (span == no_span) return false;
  const Kind kind = rank.site(rank.events.spans[span]).kind;
  return kind == Kind::op || kind == Kind::backward;
}

// The framework's own code is the price of training, unless it runs long where it has no reason to.
bool counts_machinery(const LinkedRank& rank, const StretchGroup& group) {
  const SpanIndex inside = group.longest.inside;
  if (is_operator(rank, inside))
    return rank.has_gpu_work() && (group.is_long || rank.work_launched_by(inside).empty());
  if (!group.is_long) return false;
  if (rank.has_gpu_work() || is_in(rank, inside, Role::optimizer_step)) return true;
  const bool is_compiled =
      inside != no_span && pytorch::is_compiled_region(rank.name(rank.events.spans[inside]));
  return group.readings.empty() && !is_compiled && !is_in(rank, inside, Role::backward_pass);
}

bool is_for_other_rules(const LinkedRank& rank, const Sample& sample) {
  return sample.is_collecting || sample.state == ThreadState::waiting_for_gil ||
         rank.stacks.frames[sample.stack].is_ours;
}

bool recurs(const StretchGroup& group) {
  return 2 * group.longest.time.duration_ns() <= group.total_ns;
}

// What happens once is a stall or a part of starting up, and has its own rule. But the same code
// may follow another span in the first step, and a profile may hold only a step or two.
void drop_single_stretches(const LinkedRank& rank, std::vector<StretchGroup>& groups) {
  std::int64_t longest_recurring_ns = 0;
  for (const StretchGroup& group : groups) {
    if (recurs(group))
      longest_recurring_ns = std::max(longest_recurring_ns, group.longest.time.duration_ns());
  }
  std::erase_if(groups, [&](const StretchGroup& group) {
    const std::int64_t longest_ns = group.longest.time.duration_ns();
    if (recurs(group) || (!rank.steps.empty() && longest_ns <= 2 * longest_recurring_ns &&
                          !is_operator(rank, group.longest.inside)))
      return false;
    return rank.periods.size() >= fewest_steps_to_recur || longest_ns < longest_first_call_ns ||
           (rank.steps.empty() && (rank.stacks.is_sampled || group.readings.empty()));
  });
}

class Search {
 public:
  Search(const LinkedRank& rank, double threshold)
      : rank_{rank},
        code_{rank, rank.paced.total_ns(), std::ssize(rank.periods)},
        enough_ns_{threshold * static_cast<double>(code_.steps_ns)} {}

  void add(const StretchGroup& group) {
    if (!is_worth(group.exposed_ns, least_part)) return;
    const bool has_machinery = counts_machinery(rank_, group);
    const bool is_inside = is_operator(rank_, group.longest.inside);
    if (has_machinery && (is_inside || group.readings.empty())) {
      // The loop may only have been waiting for a core there.
      if (2 * queued_ns_ > group.total_ns) return;
      code_.add_unread(group.longest, group.total_ns);
      take(group, group.total_ns);
      return;
    }
    std::vector<StretchGroup::Reading> counted;
    for (const StretchGroup::Reading& reading : group.readings) {
      const Sample& sample = *reading.sample;
      if (is_for_other_rules(rank_, sample) || (frame_of(sample).is_machinery && !has_machinery))
        continue;
      // Inside an operator, only a callback or a custom function has the GIL for long.
      if (!is_inside || (group.is_long && sample.holds_gil)) counted.push_back(reading);
    }
    drop_trainers_overhead(group, counted);
    std::int64_t counted_ns = 0;
    for (const auto& [sample, weight_ns] : counted) counted_ns += group.time_of(weight_ns);
    if (!is_worth(exposed_part(group, counted_ns), least_part)) return;
    for (const auto& [sample, weight_ns] : counted) code_.add(*sample, group.time_of(weight_ns));
    code_.is_in_update |=
        is_in(rank_, group.longest.inside, Role::optimizer_step) && is_worth(counted_ns, 1);
    take(group, counted_ns);
  }

  Verdict verdict(double threshold) && {
    if (code_.total_ns == 0 || !is_worth(code_.exposed_ns, 1)) return Clean{};
    return Diagnosis{describe(code_, rank_, threshold), std::move(edit_)};
  }

 private:
  const Frame& frame_of(const Sample& sample) const { return rank_.stacks.frames[sample.stack]; }
  bool is_worth(std::int64_t ns, double part) const {
    return static_cast<double>(ns) >=
           part * std::max(enough_ns_, static_cast<double>(least_ns_per_step * code_.steps));
  }
  static std::int64_t exposed_part(const StretchGroup& group, std::int64_t ns) {
    return static_cast<std::int64_t>(share_of(group.exposed_ns, group.total_ns) *
                                     static_cast<double>(ns));
  }

  // A trainer does many small things between two steps, and only a large one can be turned off.
  void drop_trainers_overhead(const StretchGroup& group,
                              std::vector<StretchGroup::Reading>& counted) const {
    std::map<StackIndex, std::int64_t> ns_by_owner;
    for (const auto& [sample, weight_ns] : counted)
      ns_by_owner[frame_of(*sample).owner] += group.time_of(weight_ns);
    std::erase_if(counted, [&](const StretchGroup::Reading& reading) {
      const Frame& frame = frame_of(*reading.sample);
      return frame.owner != frame.users &&
             !(group.is_long && is_worth(ns_by_owner[frame.owner], 1));
    });
  }

  void take(const StretchGroup& group, std::int64_t ns) {
    code_.total_ns += ns;
    code_.add_wrappers(rank_, group.longest.inside, ns);
    code_.exposed_ns += exposed_part(group, ns);
    group.shorten(ns, edit_);
  }

  const LinkedRank& rank_;
  HostCode code_;
  double enough_ns_;
  std::int64_t queued_ns_ = std::llround(
      Machine{rank_}.change(MachineCounter::loop_run_queue_delay, time_after_warmup(rank_)) *
      share_of(rank_.steady.total_ns(), judged_time(rank_).total_ns()));
  Edit edit_;
};

// Without spans, only the sample itself can tell that the loop was in no operator.
bool is_plainly_host_code(const LinkedRank& rank, const Sample& sample) {
  const std::vector<Frame>& frames = rank.stacks.frames;
  const Frame& innermost = frames[sample.stack];
  if (is_for_other_rules(rank, sample) || innermost.is_machinery ||
      pytorch::is_pytorch_file(innermost.file))
    return false;
  for (StackIndex at = sample.stack; at != no_stack; at = frames[at].caller) {
    if (pytorch::is_loader_file(frames[at].file)) return false;
  }
  return sample.holds_gil || innermost.owner != sample.stack ||
         (sample.state != ThreadState::running && sample.state != ThreadState::waiting_for_core);
}

// For what the few steps with detail have missed.
Verdict check_summarized_steps(const LinkedRank& rank, double threshold) {
  Coverage time;
  std::int64_t steps = 0;
  for (const trace::Step& step : steps_after_warmup(rank)) {
    if (step.has_detail || step.checkpoint_ns > 0 || step.evaluation_ns > 0 || step.compile_ns > 0)
      continue;
    time.add(interval_of(step));
    ++steps;
  }
  if (steps <= std::ssize(rank.periods)) return Clean{};
  const std::optional<trace::ThreadId> thread = script_thread(rank);
  std::vector<std::pair<const Sample*, std::int64_t>> counted;
  std::map<StackIndex, std::pair<std::int64_t, Interval>> by_owner;  // With when it was seen.
  for (const Sample& sample : rank.stacks.samples) {
    const std::int64_t weight_ns = sample.thread == thread ? weight_read_in(sample, time) : 0;
    if (weight_ns == 0 || !is_plainly_host_code(rank, sample)) continue;
    counted.emplace_back(&sample, weight_ns);
    auto& [sum_ns, seen] =
        by_owner.try_emplace(rank.stacks.frames[sample.stack].owner, 0, sample.time).first->second;
    sum_ns += weight_ns;
    seen.end_ns = sample.time.end_ns;
  }
  HostCode code{rank, time.total_ns(), steps};
  for (const auto& [sample, weight_ns] : counted) {
    const auto& [sum_ns, seen] = by_owner[rank.stacks.frames[sample->stack].owner];
    const bool is_one_stall =
        10 * sum_ns > 9 * seen.duration_ns() && 2 * seen.duration_ns() < time.span_ns();
    if (share_of(sum_ns, code.steps_ns) < threshold || is_one_stall) continue;
    code.add(*sample, weight_ns);
    code.total_ns += weight_ns;
  }
  if (code.total_ns == 0 || code.total_ns < least_ns_per_step * steps) return Clean{};
  // Only detail shows whether a GPU had work meanwhile.
  if (may_use_gpu(rank) || rank.has_gpu_work()) {
    if (!rank.periods.empty()) return Clean{};
    return NotChecked{fmt::format(
        "{} takes {} of the steps, perhaps while the GPU works; {}", code.lines.worst().describe(),
        format_share(share_of(code.total_ns, code.steps_ns)), ask_for_detail)};
  }
  code.exposed_ns = code.total_ns;
  Finding finding = describe(code, rank, threshold);
  finding.saving_ns_per_step = finding.saving_alone_ns_per_step = code.total_ns / steps;
  finding.saving_ns = code.total_ns / steps * std::max<std::int64_t>(std::ssize(rank.periods), 1);
  return Diagnosis{std::move(finding)};
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const double threshold = subject.thresholds[least_share];
  if (rank.periods.empty() && !script_thread(rank)) return NotChecked{ask_for_detail};
  // On a CPU, the time of unseen operators would look like that of the code around them.
  if (rank.has_gpu_work() ? !has_spans_of(rank, Kind::runtime)
                          : !rank.periods.empty() && !has_spans_of(rank, Kind::op))
    return NotChecked{
        "the trace shows neither operators nor launches, so not what lies between them"};
  Search search{rank, threshold};
  std::vector<StretchGroup> groups = find_stretches(rank);
  drop_single_stretches(rank, groups);
  for (const StretchGroup& group : groups) search.add(group);
  Verdict verdict = std::move(search).verdict(threshold);
  return std::holds_alternative<Clean>(verdict) ? check_summarized_steps(rank, threshold) : verdict;
}

}  // namespace

Rule host_code_rule() {
  return {.name = "host-code",
          .needs = {Need::gpu_idle_time},
          .thresholds = {least_share},
          .check = check,
          .is_general = true};
}

}  // namespace stepscope::analyzer
