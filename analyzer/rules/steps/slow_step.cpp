// Steps that take far longer than the median one.

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "analyzer/evidence/places.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/link/steps/updates.h"
#include "analyzer/metrics/steps/step_norms.h"
#include "analyzer/rules/input/loader_use.h"
#include "analyzer/rules/rule.h"
#include "analyzer/rules/steps/slow_step_advice.h"
#include "analyzer/rules/steps/step_samples.h"
#include "analyzer/rules/steps/turns.h"
#include "analyzer/units.h"
#include "base/statistics.h"
#include "trace/model/step_group.h"

namespace stepscope::analyzer {
namespace {

using In = Difference::In;

// To the median step.
constexpr Threshold least_ratio{"slow-step-ratio", 2};
// Of all step time, that the slow steps take beyond the median.
constexpr Threshold least_share{"slow-step-share", 0.05};
// To the median step. Such a step counts whatever its share.
constexpr Threshold stall_ratio{"slow-step-stall-ratio", 8};
// A busy machine can hold up a step for this long, so less counts only if the work differed.
constexpr Threshold hiccup_seconds{"slow-step-hiccup-seconds", 0.05};

constexpr std::size_t fewest_steps = 3;
// Work is unusual if neither the median step nor any of so many others does it.
constexpr std::size_t ordinary_samples = 4;
// Hiccups come in all sizes. A stall with a cause is this many times as long as the next longest.
constexpr std::int64_t stands_apart = 4;
// What more of the steps do is the loop's rhythm.
constexpr double rhythm_share = 0.4;
// In a run this long, a machine that has hiccups has had many.
constexpr std::size_t enough_to_show_hiccups = 10'000;
constexpr std::int64_t least_sampled_ns = 25'000'000;
constexpr std::size_t fewest_recurrences = 3;

// A busy machine does not count steps, so slow ones that come every so many have a cause.
std::set<std::size_t> find_recurring(std::span<const std::size_t> places, std::size_t steps) {
  std::map<std::size_t, std::size_t> count_by_distance;
  for (std::size_t at = 1; at < places.size(); ++at) {
    if (places[at] > places[at - 1] + 1) ++count_by_distance[places[at] - places[at - 1]];
  }
  if (count_by_distance.empty()) return {};
  const std::size_t period = costliest_of(count_by_distance);
  std::map<std::size_t, std::set<std::size_t>> by_phase;
  for (const std::size_t place : places) by_phase[place % period].insert(place);
  const auto& alike = std::ranges::max_element(by_phase, {}, [](const auto& each) {
                        return each.second.size();
                      })->second;
  const bool is_regular =
      alike.size() >= fewest_recurrences && 5 * alike.size() >= 4 * (steps / period);
  return is_regular ? alike : std::set<std::size_t>{};
}

// The least excess that cannot be put down to a busy machine.
std::int64_t beyond_hiccups_ns(std::vector<std::int64_t> excesses, const Thresholds& thresholds) {
  std::ranges::sort(excesses);
  const double least_ns =
      excesses.size() < enough_to_show_hiccups ? thresholds[hiccup_seconds] * 1e9 : 1;
  for (std::size_t at = excesses.size() / 2 + 1; at < excesses.size(); ++at) {
    const std::int64_t excess_ns = excesses[at];
    if (static_cast<double>(excess_ns) >= least_ns &&
        excess_ns / stands_apart >= excesses[at - 1]) {
      return excess_ns;
    }
  }
  // No scheduler keeps a thread waiting for a second.
  return 1'000'000'000;
}

// The part of the excess that no scheduler can have caused.
std::int64_t other_work_ns(const StepComparison& comparison) {
  std::int64_t sum_ns = 0;
  for (const Difference& each : comparison.differences) {
    if (each.ns.excess() <= 0 || each.in == In::gap) continue;
    if (each.in != In::host || !each.shapes.here.empty()) {
      sum_ns += each.ns.excess();
    } else if (each.count.excess() > 0) {
      sum_ns += each.ns.excess() / each.count.here * each.count.excess();
    }
  }
  return sum_ns;
}

// The code that follows such work belongs to it: a checkpoint writes far longer than it copies.
std::int64_t gaps_after_other_work_ns(const StepProfile& step, const StepProfile& usual) {
  std::int64_t sum_ns = 0;
  for (const auto& [key, work] : step.entries) {
    const StepProfile::Key gap{In::gap, key.second};
    const std::int64_t more_calls = work.count - usual[key].count;
    if (key.first != In::host || more_calls <= 0) continue;
    sum_ns += std::max<std::int64_t>(step[gap].ns - usual[gap].ns, 0) / work.count * more_calls;
  }
  return sum_ns;
}

// With gradients accumulated, only some steps update the weights, and those are longer by design.
bool only_adds_update(const LinkedRank& rank, const trace::Step& step, std::int64_t excess_ns) {
  std::int64_t update_ns = 0;
  for (const Update& update : find_updates(rank, interval_of(step))) {
    update_ns += update.time.duration_ns();
    for (const GpuIndex at : rank.work_issued_in(update.time)) {
      update_ns += rank.events.gpu[at].duration_ns;
    }
  }
  return update_ns > 0 &&
         (update_ns + rank.activity[Part::communication].overlap_ns(interval_of(step))) * 2 >
             excess_ns;
}

std::int64_t collecting_elsewhere_ns(const LinkedRank& rank, const trace::Step& step) {
  std::int64_t sum_ns = 0;
  for (const Sample& sample : rank.stacks.samples_in(interval_of(step))) {
    if (sample.is_collecting && !rank.loop_threads[static_cast<std::size_t>(sample.thread)])
      sum_ns += sample.weight_ns;
  }
  return sum_ns;
}

// It takes batches that it does not learn from. The end of an epoch alone adds a request or two.
bool evaluates(const LinkedRank& rank, const trace::Step& step, const trace::Step& usual) {
  using trace::Role;
  const std::int64_t passes = count_of(rank, usual, Role::backward_pass);
  return count_of(rank, step, Role::loader_wait) > count_of(rank, usual, Role::loader_wait) + 2 &&
         passes > 0 && count_of(rank, step, Role::backward_pass) == passes;
}

void bring_back(const LinkedRank& rank, const StepProfile& step, const StepProfile& usual,
                Edit& edit) {
  for (const auto& [key, entry] : step.entries) {
    if (entry.ns <= usual[key].ns) continue;
    const double keeps = share_of(usual[key].ns, entry.ns);
    for (const Interval& time : entry.host_time) edit.scale_host(time, keeps);
    for (const GpuIndex at : entry.gpu_work) {
      // A long collective is a wait for another rank, and follows from that rank's step.
      if (rank.site(rank.events.gpu[at]).role != trace::Role::collective) edit.scale_gpu(at, keeps);
    }
  }
}

// Tells a step that is slow for a reason from one that a busy machine has held up.
class Judge {
 public:
  Judge(const LinkedRank& rank, std::int64_t stall_ns) : rank_{rank}, stall_ns_{stall_ns} {}

  void add_ordinary(const trace::Step& step) {
    if (ordinary_.size() < ordinary_samples && step.has_detail) ordinary_.emplace_back(rank_, step);
  }

  bool has_cause(const StepProfile& step, const StepProfile& usual, std::int64_t excess_ns,
                 bool is_explained) const {
    const bool accumulates = find_updates(rank_, interval_of(usual.step)).empty();
    if (accumulates && only_adds_update(rank_, step.step, excess_ns)) return false;
    const auto did_as_much = [&](const StepProfile& other) {
      return other_work_ns(compare(rank_, step, other)) + gaps_after_other_work_ns(step, other) <
             excess_ns / 2;
    };
    if (is_explained || excess_ns >= stall_ns_) return true;
    return !did_as_much(usual) &&
           !(step.step.has_detail && std::ranges::any_of(ordinary_, did_as_much));
  }

 private:
  const LinkedRank& rank_;
  std::int64_t stall_ns_;
  std::vector<StepProfile> ordinary_;
};

// The steady steps stand for all others, and their replay tells what a fix gives. A rare step is
// not among them, and adds its own excess.
class Remedy {
 public:
  explicit Remedy(const Subject& subject)
      : rank_{subject.rank}, is_loader_credited_{missed_loader_wait(subject).has_value()} {}

  void add(const StepProfile& step, const StepProfile& usual, std::int64_t excess_ns) {
    // Compiling that never ends has its own rules.
    if (2 * compile_ns(step.step) > excess_ns) {
      once_ns_ += excess_ns;
      return;
    }
    if (is_loader_credited_)
      excess_ns -= std::clamp<std::int64_t>(step.step.loader_wait_ns - usual.step.loader_wait_ns, 0,
                                            excess_ns);
    all_ns_ += excess_ns;
    const StepFacts& facts = rank_.facts_of(step.step);
    if (facts.is_steady) {
      bring_back(rank_, step, usual, edit_);
      is_replayed_ = true;
    } else if (facts.state == StepState::rare) {
      rare_ns_ += excess_ns;
    }
  }

  Diagnosis diagnose(const SlowSteps& slow) && {
    Finding finding = describe(slow, rank_.events.facts.framework);
    if (once_ns_ > 0 && all_ns_ == 0) {
      finding.saving_ns = once_ns_;
      return {std::move(finding)};
    }
    const std::int64_t unreplayed_ns = (is_replayed_ ? rare_ns_ : all_ns_) / slow.steps;
    finding.saving_ns_per_step = finding.saving_alone_ns_per_step = unreplayed_ns;
    finding.saving_ns = unreplayed_ns * std::max<std::int64_t>(std::ssize(rank_.periods), 1);
    if (!is_replayed_) return {std::move(finding)};
    return {std::move(finding), std::move(edit_)};
  }

 private:
  std::int64_t compile_ns(const trace::Step& step) const {
    return std::max(step.compile_ns, rank_.activity[Part::compile].overlap_ns(interval_of(step)));
  }

  const LinkedRank& rank_;
  bool is_loader_credited_;
  Edit edit_;
  bool is_replayed_ = false;
  std::int64_t once_ns_ = 0;
  std::int64_t rare_ns_ = 0;
  std::int64_t all_ns_ = 0;
};

// How far one slow step goes towards making the rule fire.
double weight_of(std::int64_t cost_ns, std::int64_t median_ns, std::int64_t all_steps_ns,
                 const Thresholds& thresholds) {
  const double share = share_of(cost_ns - median_ns, all_steps_ns);
  const bool is_enough =
      share >= thresholds[least_share] || share_of(cost_ns, median_ns) >= thresholds[stall_ratio];
  return is_enough ? 1 : share / thresholds[least_share];
}

std::vector<Place> places_of(const std::map<std::string, double>& weights) {
  std::vector<Place> places;
  places.reserve(weights.size());
  for (const auto& [location, weight] : weights)
    places.push_back({location, std::min(weight, 1.0)});
  return places;
}

std::vector<std::int64_t> costs_without_pauses(const LinkedRank& rank,
                                               std::span<const trace::Step> steps) {
  std::vector<std::int64_t> costs = costs_of(rank, steps);
  for (std::size_t at = 0; at < steps.size(); ++at)
    costs[at] = std::max<std::int64_t>(costs[at] - paused_ns(rank, steps[at]), 0);
  return costs;
}

bool is_long_by_design(const LinkedRank& rank, const trace::Step& step) {
  return rank.facts_of(step).has_rollout || 10 * paused_ns(rank, step) > step.duration_ns;
}

// Inside an operator, the spans know better than the samples.
Culprit if_it_tells_more(const LinkedRank& rank, Culprit line, const StepComparison& step) {
  return rank.stacks.is_sampled && is_outside_operators(step) ? std::move(line) : Culprit{};
}

std::string location_of(const Culprit& line, const StepComparison& step) {
  return line.weight > 0 ? line.location : location_of_cause(step);
}

bool matters(const SlowSteps& slow, const Thresholds& thresholds) {
  if (slow.count == 0 || share_of(slow.count, slow.steps) > rhythm_share) return false;
  return share_of(slow.excess_ns, slow.all_steps_ns) >= thresholds[least_share] ||
         share_of(slow.slowest_ns, slow.median_ns) >= thresholds[stall_ratio];
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Thresholds& thresholds = subject.thresholds;
  const std::span<const trace::Step> steps = steps_after_warmup(rank);
  if (steps.size() < fewest_steps) return NotChecked{"record three steps or more after warm-up"};

  const std::vector<std::int64_t> costs = costs_without_pauses(rank, steps);
  const StepNorms norms{rank, steps, costs};
  const auto is_far_above = [&](const StepNorms::Norm& norm, std::size_t at) {
    return norm.spread.is_far_above(costs[at], thresholds[least_ratio]);
  };
  // Most runs have no long step, and are spared the search for turns.
  const auto is_long = [&](std::size_t at) { return is_far_above(norms.of(steps[at]), at); };
  if (std::ranges::none_of(std::views::iota(std::size_t{0}, steps.size()), is_long)) return Clean{};

  const Turns turns{rank, steps, norms};
  std::vector<std::int64_t> excesses = costs;
  for (std::size_t at = 0; at < steps.size(); ++at)
    excesses[at] -= turns.norm_of(steps[at]).spread.median;
  Judge judge{rank, beyond_hiccups_ns(std::move(excesses), thresholds)};
  // The few steps with detail may show a rhythm of long and short steps as a few slow ones.
  const double rhythm_ns =
      rank.undetailed.parts().empty()
          ? 0
          : thresholds[least_ratio] * static_cast<double>(quantile(costs, 1 - rhythm_share));
  std::vector<std::size_t> outliers;
  StepSet ordinary;
  SlowSteps slow{.steps = std::ssize(steps)};
  for (std::size_t at = 0; at < steps.size(); ++at) {
    slow.all_steps_ns += costs[at];
    if (is_long_by_design(rank, steps[at])) continue;
    if (static_cast<double>(costs[at]) > rhythm_ns && is_long(at) &&
        is_far_above(turns.norm_of(steps[at]), at)) {
      outliers.push_back(at);
    } else {
      judge.add_ordinary(steps[at]);
      ordinary.add(steps[at]);
    }
  }

  const UsualLines usual_lines{rank, ordinary};
  const std::set<std::size_t> recurring = find_recurring(outliers, steps.size());
  Remedy remedy{subject};
  std::map<std::string, double> weights;  // By location.
  for (const std::size_t at : outliers) {
    const auto& [spread, usual] = turns.norm_of(steps[at]);
    const std::int64_t excess_ns = costs[at] - spread.median;
    const StepProfile profile{rank, steps[at]};
    Culprit line = usual_lines.greatest_excess(StepSet{steps.subspan(at, 1)});
    if (2 * line.weight < excess_ns) line = {};
    // One reading lands somewhere by chance.
    const bool is_explained =
        recurring.contains(at) || (rank.stacks.is_sampled && line.weight >= least_sampled_ns);
    if (!judge.has_cause(profile, usual, excess_ns, is_explained)) continue;

    remedy.add(profile, usual, excess_ns);
    ++slow.count;
    if (!trace::is_estimated(steps[at])) slow.numbers.push_back(steps[at].number);
    slow.excess_ns += excess_ns;
    StepComparison comparison = compare(rank, profile, usual);
    line = if_it_tells_more(rank, std::move(line), comparison);
    weights[location_of(line, comparison)] +=
        weight_of(costs[at], spread.median, slow.all_steps_ns, thresholds);
    if (costs[at] <= slow.slowest_ns) continue;
    slow.median_ns = spread.median;
    slow.slowest_ns = costs[at];
    slow.slowest = std::move(comparison);
    slow.slowest_line = std::move(line);
    slow.slowest_collection_ns = collecting_elsewhere_ns(rank, steps[at]);
    slow.slowest_evaluates = evaluates(rank, steps[at], usual.step);
  }
  if (!matters(slow, thresholds)) return Clean{};
  // A group of steps knows which was its slowest.
  if (slow.numbers.empty()) slow.numbers.push_back(slow.slowest.number.here);
  return std::move(remedy).diagnose(slow).at(places_of(weights));
}

}  // namespace

Rule slow_step_rule() {
  return {.name = "slow-step",
          .thresholds = {least_ratio, least_share, stall_ratio, hiccup_seconds},
          .check = check,
          // One stall in a long run costs little, and is still what its reader came for.
          .is_never_minor = true,
          .is_general = true};
}

}  // namespace stepscope::analyzer
