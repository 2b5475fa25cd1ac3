// The causes are tried from the most certain: more work, what one of the rank's own rules found in
// its code, a sleep, and its machine. Without any of those, only the part of the step that takes
// longer is known.
#include "analyzer/rules/ranks/late_cause.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analyzer/evidence/rank_excess.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "trace/model/machine_counters.h"

namespace stepscope::analyzer {
namespace {

using trace::MachineCounter;

constexpr double least_extra_work = 1.08;
constexpr double most_lowered_clock = 0.93;

struct Activity {
  std::string_view words;
  std::string_view fix;
};

Activity activity_of(Part part) {
  switch (part) {
    case Part::compute:
    case Part::untraced:
      return {"computing",
              "Give every rank the same amount of work, with batches of equal size and length. If "
              "they have that, see whether its processor is throttled or shared."};
    case Part::copy:
      return {"copying", "Give every rank batches of equal size, and check its link to memory."};
    case Part::loader:
      return {"getting its batches",
              "Check its share of the data, its storage and its loader's workers."};
    case Part::compile: return {"compiling", "Give it the same shapes as the other ranks get."};
    case Part::garbage_collection:
      return {"collecting garbage", "Collect on all ranks in the same step, and less often."};
    case Part::checkpoint:
      return {"saving checkpoints", "Save less often, in the background, or from all ranks."};
    case Part::evaluation:
      return {"evaluating", "Share the evaluation among the ranks, or run it less often."};
    default:
      return {
          "in host code",
          "Move what only this rank does, such as logging or checkpoints, out of the step or to "
          "a thread. If there is nothing, see what else runs on its cores."};
  }
}

std::optional<double> mean_of(const RankReport& rank, MachineCounter counter) {
  const auto& figures = rank.host.machine;
  const auto found =
      std::ranges::find(figures, trace::facts_of(counter).name, &MachineFigure::name);
  return found == figures.end() ? std::nullopt : std::optional{found->mean};
}

double flops_per_step(const RankCalls& rank) {
  const auto& flops = rank.period_flops;
  return flops.empty()
             ? 0
             : std::accumulate(flops.begin(), flops.end(), 0.0) / static_cast<double>(flops.size());
}

std::int64_t observed_per_step_ns(const Finding& finding, const RankReport& rank) {
  return finding.observed_ns.value_or(0) / std::max<std::int64_t>(rank.steady_steps, 1);
}

class CauseFinder {
 public:
  CauseFinder(const Job& job, const Report& report, std::size_t slow, std::size_t usual,
              std::int64_t late_ns)
      : job_{job},
        slow_at_{slow},
        usual_at_{usual},
        slow_{report.ranks[slow]},
        usual_{report.ranks[usual]},
        late_ns_{late_ns},
        excess_{find_excess(slow_, usual_)} {}

  LateCause run() && {
    tell_part();
    if (!tell_work() && !tell_finding(false) && !tell_sleep() && !tell_finding(true) &&
        !tell_cores())
      tell_gpu();
    return std::move(cause_);
  }

 private:
  bool tell(std::string_view name, const std::string& sentence, std::string fix) {
    cause_.summary += ' ' + sentence;
    cause_.fix = std::move(fix);
    cause_.evidence.emplace_back("cause", std::string{name});
    return true;
  }

  // How much more of a cumulative time the late rank has in a step.
  std::optional<std::int64_t> excess_ns(MachineCounter counter) const {
    const auto own = mean_of(slow_, counter);
    const auto other = mean_of(usual_, counter);
    return own && other ? std::optional<std::int64_t>{std::llround(*own - *other)} : std::nullopt;
  }

  std::string its_machine() const {
    const std::string& host = job_.calls[slow_at_].host;
    return host.empty() || host == job_.calls[usual_at_].host ? "its machine" : host;
  }

  void tell_part() {
    const Activity activity = activity_of(excess_.part);
    cause_.location = excess_.location;
    cause_.fix = activity.fix;
    if (excess_.part_ns <= 0) return;
    cause_.summary = fmt::format(" It spends {} longer {} than rank {}{}{}.",
                                 format_duration(excess_.part_ns), activity.words, usual_.rank,
                                 excess_.name.empty() ? "" : ", most of all in ", excess_.name);
    cause_.evidence = {{"longer_part", std::string{trace::name_of(excess_.part)}},
                       {"longer_ns_per_step", excess_.part_ns}};
    if (!excess_.name.empty()) cause_.evidence.emplace_back("longer_operation", excess_.name);
  }

  bool tell_work() {
    const double usual = flops_per_step(job_.calls[usual_at_]);
    if (excess_.part != Part::compute || usual <= 0) return false;
    const double ratio = flops_per_step(job_.calls[slow_at_]) / usual;
    if (ratio < least_extra_work) {
      cause_.fix = fmt::format(
          "It has no more matrix work than the others, so see whether its processor on {} is "
          "throttled, shared or faulty.",
          its_machine());
      return false;
    }
    cause_.has_more_work = true;
    return tell("work", fmt::format("It has {:.2f} times as much arithmetic to do.", ratio),
                "Give every rank the same amount of work: batches of equal size and length, and "
                "no part of the model or the loss that only one rank computes.");
  }

  // By how much the late rank has more of that fault in a step. 0 if the other has it too.
  std::int64_t excess_of(const Finding& finding) const {
    const Rule& rule = *find_rule(finding.rule);
    if (rule.is_general) return 0;
    // A slow machine stretches all work alike, and does not make one rank collect or save.
    const bool is_of_own_accord = excess_.part == Part::garbage_collection ||
                                  excess_.part == Part::checkpoint ||
                                  excess_.part == Part::evaluation || excess_.part == Part::compile;
    if (rule.lever == Lever::machine && is_of_own_accord) return 0;
    const std::int64_t own_ns = observed_per_step_ns(finding, slow_);
    for (const Finding* other : job_.findings[usual_at_]) {
      if (other->rule != finding.rule) continue;
      const std::int64_t other_ns = observed_per_step_ns(*other, usual_);
      return own_ns > 2 * other_ns ? own_ns - other_ns : 0;
    }
    return rule.lever == Lever::machine ? std::max(own_ns, late_ns_) : own_ns;
  }

  bool tell_finding(bool of_machine) {
    std::vector<const Finding*> all = job_.findings[slow_at_];
    std::erase_if(all, [&](const Finding* each) {
      return (find_rule(each->rule)->lever == Lever::machine) != of_machine;
    });
    const auto found =
        std::ranges::max_element(all, {}, [this](const Finding* each) { return excess_of(*each); });
    if (found == all.end() || 2 * excess_of(**found) < late_ns_) return false;
    const Finding& finding = **found;
    cause_.rule = find_rule(finding.rule)->name;
    if (!finding.location.empty()) cause_.location = finding.location;
    return tell(cause_.rule, fmt::format("{}. {}", finding.title, finding.summary), finding.fix);
  }

  bool tell_cores() {
    const auto waiting_ns = excess_ns(MachineCounter::loop_run_queue_delay);
    if (waiting_ns > late_ns_ / 2) {
      cause_.location.clear();
      return tell(
          "waiting_for_core",
          fmt::format("It waits {} a step longer for a core.", format_duration(*waiting_ns)),
          fmt::format("Give it cores of its own, or end what else runs on those of {}.",
                      its_machine()));
    }
    const auto own = mean_of(slow_, MachineCounter::allowed_cores);
    const auto other = mean_of(usual_, MachineCounter::allowed_cores);
    const bool is_on_cpu = excess_.part == Part::compute && slow_.kernels.empty();
    if (!own || !other || *own >= *other || !is_on_cpu) return false;
    return tell("cores",
                fmt::format("It may use {:.0f} of the cores, and that rank {:.0f}.", *own, *other),
                "Give every rank as many cores, in the launcher's binding or the scheduler's.");
  }

  bool tell_gpu() {
    if (excess_.part != Part::compute || slow_.devices.empty() || usual_.devices.empty())
      return false;
    const std::string& model = slow_.devices.front().name;
    const std::string& other_model = usual_.devices.front().name;
    if (model != other_model && !model.empty() && !other_model.empty()) {
      return tell("gpu_model",
                  fmt::format("It runs on {}, and that rank on {}.", model, other_model),
                  "Use GPUs of one model, or give the slower one a smaller share of each batch.");
    }
    const auto own = mean_of(slow_, MachineCounter::gpu_clock);
    const auto other = mean_of(usual_, MachineCounter::gpu_clock);
    if (!own || !other || *own > most_lowered_clock * *other) return false;
    cause_.location.clear();
    return tell(
        "gpu_clock",
        fmt::format("Its GPU runs at {:.0f} MHz, and that rank's at {:.0f}.", *own, *other),
        fmt::format("Check the cooling, the power limit and the clock settings of that GPU on {}.",
                    its_machine()));
  }

  // Ranks that wait for a GPU or for each other may spin, so only the late one's own time tells.
  // Of that, whatever the rank computes on its processor is not the time of its host code.
  bool tell_sleep() {
    const auto running = mean_of(slow_, MachineCounter::loop_cpu_time);
    const bool is_host_code = excess_.part == Part::python || excess_.part == Part::other_host;
    if (!running || !is_host_code) return false;
    const std::int64_t computing_ns =
        slow_.kernels.empty()
            ? slow_.parts.steady_ns[Part::compute] / std::max<std::int64_t>(slow_.steady_steps, 1)
            : 0;
    const double wanted_core_ns =
        *running + mean_of(slow_, MachineCounter::loop_run_queue_delay).value_or(0);
    if (std::llround(wanted_core_ns) - computing_ns > excess_.part_ns / 2) return false;
    return tell(
        "sleeping",
        "It does not compute in that time, but waits: for a timer, a file, a socket or a lock.",
        "Take that wait out of this rank's step, or move it to a thread.");
  }

  const Job& job_;
  std::size_t slow_at_;
  std::size_t usual_at_;
  const RankReport& slow_;
  const RankReport& usual_;
  std::int64_t late_ns_;
  Excess excess_;
  LateCause cause_;
};

}  // namespace

LateCause find_late_cause(const Job& job, const Report& report, std::size_t slow, std::size_t usual,
                          std::int64_t late_ns) {
  return CauseFinder{job, report, slow, usual, late_ns}.run();
}

}  // namespace stepscope::analyzer
