// Steps get slower, at once or little by little, and stay so.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/host/machine.h"
#include "analyzer/metrics/steps/step_profile.h"
#include "analyzer/rules/rule.h"
#include "analyzer/rules/steps/slow_step_advice.h"
#include "analyzer/rules/steps/step_samples.h"
#include "analyzer/units.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

using In = Difference::In;
using trace::Step;

// Of the last steps to the first.
constexpr Threshold least_ratio{"slowdown-ratio", 1.25};
// A shared machine is often slower for a while, so without a cause it must last this long.
constexpr Threshold unexplained_seconds{"slowdown-unexplained-seconds", 30};

constexpr std::size_t fewest_steps = 20;
constexpr std::size_t smallest_window = 5;
constexpr std::size_t most_windows = 20;

// A run may have millions, which are not copied.
using StepInTable = std::reference_wrapper<const Step>;
using Window = std::span<const StepInTable>;

// The run in windows of equally many steps, each known by its median, which no hiccup moves.
struct Course {
  Window window(std::size_t at) const {
    const auto begin = [&](std::size_t index) { return index * steps.size() / medians_ns.size(); };
    return std::span{steps}.subspan(begin(at), begin(at + 1) - begin(at));
  }
  std::int64_t early_ns() const { return medians_ns.front(); }
  std::int64_t late_ns() const { return medians_ns.back(); }
  // The first window from which all are that far on the way from the early pace to the late one.
  std::size_t passes(double part) const {
    std::size_t at = medians_ns.size() - 1;
    while (at > 1 && share_of(medians_ns[at - 1] - early_ns(), late_ns() - early_ns()) >= part)
      --at;
    return at;
  }

  std::vector<StepInTable> steps;
  std::vector<std::int64_t> medians_ns;
};

std::int64_t work_ns(const LinkedRank& rank, const Step& step) {
  const std::int64_t compile_ns = std::max<std::int64_t>(step.compile_ns, 0);
  return rank.facts_of(step).cost_ns() - paused_ns(rank, step) - compile_ns;
}

Course course_of(const LinkedRank& rank) {
  const std::span<const Step> all = steps_after_warmup(rank);
  // Detail makes a step longer, so only steps of the commoner kind are compared.
  const bool in_detail = 2 * std::ranges::count_if(all, &Step::has_stored_detail) > std::ssize(all);
  Course course;
  course.steps.reserve(all.size());
  std::ranges::copy_if(all, std::back_inserter(course.steps), [&](const Step& step) {
    return step.has_stored_detail() == in_detail && !rank.facts_of(step).has_rollout;
  });
  course.medians_ns.resize(std::min(course.steps.size() / smallest_window, most_windows));
  for (std::size_t at = 0; at < course.medians_ns.size(); ++at) {
    std::vector<std::int64_t> costs_ns;
    for (const Step& step : course.window(at)) costs_ns.push_back(work_ns(rank, step));
    course.medians_ns[at] = lower_median(std::move(costs_ns));
  }
  return course;
}

// One of the steps with detail in that window's time, as near to its median as any.
std::optional<Step> example_of(const LinkedRank& rank, const Course& course, std::size_t window) {
  const Interval time{course.window(window).front().get().start_ns,
                      course.window(window).back().get().end_ns()};
  std::optional<Step> best;
  const auto distance = [&](const Step& step) {
    return std::abs(work_ns(rank, step) - course.medians_ns[window]);
  };
  for (const Step& step : steps_after_warmup(rank)) {
    if (step.has_detail && time.contains(step.start_ns) &&
        (!best || distance(step) < distance(*best)))
      best = step;
  }
  return best;
}

// The time outside operators, in the median of that window's steps with detail.
std::int64_t usual_gaps_ns(const LinkedRank& rank, const Course& course, std::size_t window) {
  std::vector<std::int64_t> gaps_ns;
  for (const Step& step : course.window(window)) {
    if (!step.has_detail) continue;
    gaps_ns.push_back(rank.activity[Part::python].overlap_ns(interval_of(step)) +
                      rank.activity[Part::other_host].overlap_ns(interval_of(step)));
  }
  return lower_median(std::move(gaps_ns));
}

struct Change {
  bool is_known = false;
  std::string words = "the same work takes longer";
  std::string location;
  std::string fix = "Look at what else has used the machine, its memory or its GPUs since then.";
  std::optional<Part> part;  // Where the time went, if not into the operators.
};

constexpr const char* look_for_growth =
    "Look there for something that grows with every step, such as a history that is summed, "
    "copied or searched whole, or for work that begins at that step.";

std::optional<Change> change_of_work(const LinkedRank& rank, const Course& course) {
  const auto early = example_of(rank, course, 0);
  const auto late = example_of(rank, course, course.medians_ns.size() - 1);
  if (!early || !late) return std::nullopt;
  const StepComparison steps = compare(rank, {rank, *late}, {rank, *early});
  const Difference cause = main_cause(steps);
  std::int64_t more_work_ns = 0;
  for (const Difference& each : steps.differences) {
    const bool differs =
        each.in != In::gap && (each.count.excess() > 0 || !each.shapes.here.empty());
    if (differs) more_work_ns += each.ns.excess();
  }
  const std::int64_t excess_ns = course.late_ns() - course.early_ns();
  const std::int64_t early_gaps_ns = usual_gaps_ns(rank, course, 0);
  const std::int64_t late_gaps_ns = usual_gaps_ns(rank, course, course.medians_ns.size() - 1);
  const bool is_outside = cause.in == In::gap && 2 * (late_gaps_ns - early_gaps_ns) > excess_ns &&
                          late_gaps_ns > 3 * early_gaps_ns;
  if (2 * more_work_ns < excess_ns && !is_outside) return std::nullopt;
  return Change{true, what_differed(cause, steps), cause.location,
                cause.shapes.here.empty() ? look_for_growth
                                          : "Its inputs have grown. Unless that is meant, look for "
                                            "a tensor that is appended to in every step.",
                cause.in == In::gap ? std::optional{Part::python} : std::nullopt};
}

std::optional<Change> change_of_machine(const LinkedRank& rank, const Course& course) {
  const Machine machine{rank};
  const auto time_of = [](Window steps) {
    return Interval{steps.front().get().start_ns, steps.back().get().end_ns()};
  };
  const Interval early = time_of(course.window(0));
  const Interval late = time_of(course.window(course.medians_ns.size() - 1));
  const double queued = machine.mean(MachineCounter::loop_run_queue_delay, late);
  const double lost = 1 - share_of(course.early_ns(), course.late_ns());
  if (2 * (queued - machine.mean(MachineCounter::loop_run_queue_delay, early)) < lost)
    return std::nullopt;
  return Change{.words = fmt::format("the loop now waits for a core for {} of its time",
                                     format_share(queued))};
}

Change find_change(const LinkedRank& rank, const Course& course) {
  const std::int64_t excess_ns = course.late_ns() - course.early_ns();
  const Window early = course.window(0);
  const Window late = course.window(course.medians_ns.size() - 1);
  const auto loader_ns = [](Window steps) {
    std::int64_t sum_ns = 0;
    for (const Step& step : steps) sum_ns += std::max<std::int64_t>(step.loader_wait_ns, 0);
    return sum_ns / std::ssize(steps);
  };
  const Culprit line = UsualLines{rank, StepSet{early}}.greatest_excess(StepSet{late});
  const std::optional<Change> work = change_of_work(rank, course);
  if (const std::int64_t more_ns = loader_ns(late) - loader_ns(early); 2 * more_ns > excess_ns) {
    return {more_ns > loader_ns(early),
            format_duration(more_ns) + " more waiting for the data loader", line.location,
            "Later batches take longer to make. Look for data that has left the cache, larger "
            "samples, or a list in the data set that grows.",
            Part::loader};
  }
  if (work && (!work->part || 3 * line.weight < excess_ns)) return *work;
  // A few samples land on one line by chance.
  constexpr std::int64_t least_sampled_ns = 100'000'000;
  if (3 * line.weight >= excess_ns &&
      (work || (2 * line.weight > excess_ns && line.weight * std::ssize(late) >= least_sampled_ns)))
    return {true,
            fmt::format("{} more in {}", format_duration(std::min(line.weight, excess_ns)),
                        line.describe()),
            line.location, look_for_growth, Part::python};
  return change_of_machine(rank, course).value_or(Change{});
}

// Returns false if the step has too little of that time to hold the excess.
bool take_from(const Coverage& part, const Step& step, std::int64_t excess_ns, Edit& edit) {
  const std::int64_t held_ns = part.overlap_ns(interval_of(step));
  if (2 * held_ns <= excess_ns) return false;
  for (const Interval& time : part.parts_in(interval_of(step)))
    edit.scale_host(time, std::max(1 - share_of(excess_ns, held_ns), 0.0));
  return true;
}

Edit back_to_early_pace(const LinkedRank& rank, const Course& course, std::optional<Part> part) {
  Edit edit;
  for (const Step& step : steady_steps_of(rank)) {
    std::size_t at = course.medians_ns.size() - 1;
    while (at > 0 && course.window(at).front().get().start_ns > step.start_ns) --at;
    const std::int64_t excess_ns = course.medians_ns[at] - course.early_ns();
    if (excess_ns <= 0 || (part && take_from(rank.activity[*part], step, excess_ns, edit)))
      continue;
    const double keeps = share_of(course.early_ns(), course.medians_ns[at]);
    edit.scale_host(interval_of(step), keeps);
    for (const GpuIndex work : rank.work_issued_in(interval_of(step))) edit.scale_gpu(work, keeps);
  }
  return edit;
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Course course = course_of(rank);
  if (course.steps.size() < fewest_steps)
    return NotChecked{"record twenty steps or more after warm-up"};
  const double ratio = share_of(course.late_ns(), course.early_ns());
  const std::size_t half_way = course.passes(0.5);
  const std::size_t windows = course.medians_ns.size();
  // The first window may have been fast by luck, and the last one slow.
  const auto before = std::span{course.medians_ns}.first(half_way);
  const double before_ratio =
      share_of(course.late_ns(), lower_median({before.begin(), before.end()}));
  if (std::min(ratio, before_ratio) < subject.thresholds[least_ratio] || half_way < 2 ||
      windows - half_way < std::max<std::size_t>(windows / 5, 2))
    return Clean{};

  const Change change = find_change(rank, course);
  const std::int64_t slow_ns =
      course.steps.back().get().end_ns() - course.window(half_way).front().get().start_ns;
  if (!change.is_known &&
      static_cast<double>(slow_ns) < subject.thresholds[unexplained_seconds] * 1e9)
    return Clean{};

  const std::size_t begins = course.passes(0.2);
  const bool is_sudden = course.passes(0.7) - begins <= 1;
  // The median of a window turns only once half of its steps have.
  std::int64_t number = course.window(begins).front().get().number;
  if (is_sudden) {
    const std::int64_t middle_ns = (course.early_ns() + course.late_ns()) / 2;
    std::int64_t balance = 0;
    std::int64_t lowest = 0;
    number = course.steps.front().get().number;
    for (const Step& step : course.steps) {
      balance += work_ns(rank, step) > middle_ns ? 1 : -1;
      if (balance <= lowest) number = step.number + 1;
      lowest = std::min(lowest, balance);
    }
  }
  std::int64_t excess_ns = 0;
  for (std::size_t at = 0; at < windows; ++at)
    excess_ns += std::max<std::int64_t>(course.medians_ns[at] - course.early_ns(), 0) *
                 std::ssize(course.window(at));
  Finding finding{
      .title = is_sudden
                   ? fmt::format("Steps take {:.1f} times as long from step {} on", ratio, number)
                   : "Steps keep getting slower",
      .summary = fmt::format("A step took {} at first and takes {} at the end: {}",
                             format_duration(course.early_ns()), format_duration(course.late_ns()),
                             change.words),
      .location = change.location,
      .fix = change.fix,
      .assumption =
          "Assumes that all steps keep the pace of the first. That is the mean over this run; a "
          "longer one gains more.",
      .evidence = {{"early_ns", course.early_ns()},
                   {"late_ns", course.late_ns()},
                   {"from_step", number}},
      .observed_ns = excess_ns};
  if (2 * rank.periods.size() > course.steps.size())
    return Diagnosis{std::move(finding), back_to_early_pace(rank, course, change.part)};
  // The few steps with detail are no fair draw from a run that changes.
  finding.saving_ns_per_step = finding.saving_alone_ns_per_step =
      excess_ns / std::ssize(course.steps);
  finding.saving_ns =
      *finding.saving_ns_per_step * std::max<std::int64_t>(std::ssize(rank.periods), 1);
  return Diagnosis{std::move(finding)};
}

}  // namespace

Rule slowdown_rule() {
  return {.name = "slowdown",
          .thresholds = {least_ratio, unexplained_seconds},
          .check = check,
          .is_general = true};
}

}  // namespace stepscope::analyzer
