#include "compare/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "compare/overheads.h"
#include "outline/outline.h"

namespace stepscope::analyzer {
namespace {

using In = Difference::In;

constexpr std::size_t most_causes = 5;
// What moved by less than this part of the first cause is none.
constexpr std::int64_t least_cause_part = 10;

enum class Side : std::uint8_t { baseline, run };

class Changes {
 public:
  Change& add(Side side, const std::string& name, std::int64_t amount, std::optional<In> in = {}) {
    Change& change = by_name_[{name, in}];
    change.name = name;
    change.in = in;
    (side == Side::run ? change.amount.here : change.amount.usual) += amount;
    return change;
  }

  std::vector<Change> largest_first() const {
    std::vector<Change> all;
    std::ranges::copy(by_name_ | std::views::values, std::back_inserter(all));
    std::ranges::stable_sort(all, std::ranges::greater{},
                             [](const Change& each) { return std::abs(each.amount.excess()); });
    return all;
  }

 private:
  std::map<std::pair<std::string, std::optional<In>>, Change> by_name_;
};

template <class Subject>
std::vector<Change> changes_of(const Subject& base, const Subject& now,
                               void (*list)(const Subject&, Side, Changes&)) {
  Changes changes;
  list(base, Side::baseline, changes);
  list(now, Side::run, changes);
  return changes.largest_first();
}

void list_work(const RankReport& rank, Side side, Changes& changes) {
  for (const TypicalStep::Work& work : rank.typical_step.work) {
    Change& change = changes.add(side, work.name, work.ns, work.in);
    (side == Side::run ? change.calls.here : change.calls.usual) += work.calls;
    if (!work.location.empty()) change.location = work.location;
  }
}

void list_parts(const RankReport& rank, Side side, Changes& changes) {
  for (const Part part : all_parts) {
    if (const std::int64_t ns = rank.parts.steady_ns[part]; ns > 0)
      changes.add(side, std::string{trace::name_of(part)}, ns / rank.steady_steps);
  }
}

void list_modules(const RankReport& rank, Side side, Changes& changes) {
  for (const ModuleTime& module : rank.owners.modules) {
    const std::int64_t ns = rank.devices.empty() ? module.own.host_ns : module.own.gpu_ns;
    if (ns > 0) changes.add(side, module.path, ns / rank.steady_steps);
  }
}

void list_memory(const RankReport& rank, Side side, Changes& changes) {
  for (const MemoryUse& use : rank.memory) {
    const std::string device = use.device.empty() ? "device" : use.device;
    changes.add(side, device, use.peak.total_bytes);
    for (std::size_t at = 0; at < use.peak.bytes.size() && use.has_categories; ++at) {
      if (use.peak.bytes[at] == 0) continue;
      changes.add(side,
                  fmt::format("{} {}", device, trace::name_of(static_cast<trace::Category>(at))),
                  use.peak.bytes[at]);
    }
  }
}

void list_recompiles(const Report& run, Side side, Changes& changes) {
  for (const RankReport& rank : run.ranks) {
    for (const CompiledFunction& compiled : rank.compiles) {
      if (compiled.recompiles > 0)
        changes.add(side, compiled.function, compiled.recompiles).location = compiled.location;
    }
  }
}

std::vector<Change> counts_of(const TypicalStep& base, const TypicalStep& now) {
  std::vector<Change> counts;
  if (base.kernels && now.kernels)
    counts.push_back({.name = "kernels", .amount = {*now.kernels, *base.kernels}});
  if (base.allocations && now.allocations)
    counts.push_back({.name = "allocations", .amount = {*now.allocations, *base.allocations}});
  return counts;
}

// When the GPU takes longer, so does the host's wait for it, which is no cause.
std::vector<Change> causes_in(const Comparison& comparison) {
  const std::optional<Estimate> ratio = comparison.ratio();
  if (!ratio || !comparison.step_time) return {};
  const double change_ns = (ratio->value - 1) * comparison.step_time->base_ns;
  const auto along = [&](const Change& each) {
    std::int64_t ns = each.amount.excess();
    if (const auto& machine = comparison.machine; machine && machine->controls.contains(each.name))
      ns -= std::llround((machine->factor - 1) * static_cast<double>(each.amount.usual));
    return change_ns < 0 ? -ns : ns;
  };
  double on_gpu_ns = 0;
  for (const Change& kernel : comparison.kernels) on_gpu_ns += static_cast<double>(along(kernel));
  std::vector<Change> causes =
      2 * on_gpu_ns > std::abs(change_ns) ? comparison.kernels : comparison.operators;
  std::ranges::stable_sort(causes, std::ranges::greater{}, along);
  const std::int64_t least_ns =
      causes.empty() ? 0 : std::max<std::int64_t>(along(causes.front()) / least_cause_part, 0);
  std::erase_if(causes, [&](const Change& each) { return along(each) <= least_ns; });
  causes.resize(std::min(causes.size(), most_causes));
  return causes;
}

// Those of `one` that `other` is clean of, one for each rule.
std::vector<Finding> findings_only_of(const Report& one, const Report& other) {
  std::vector<Finding> found;
  for (const Finding& finding : one.findings) {
    const auto there = std::ranges::find(other.rules, finding.rule, &RuleStatus::rule);
    if (there != other.rules.end() && there->status == Status::clean &&
        std::ranges::count(found, finding.rule, &Finding::rule) == 0) {
      found.push_back(finding);
    }
  }
  return found;
}

std::string devices_of(const Report& run) {
  std::set<std::string> names;
  for (const RankReport& rank : run.ranks) {
    for (const DeviceUse& device : rank.devices)
      names.insert(device.name.empty() ? "a GPU" : device.name);
  }
  return names.empty() ? "the host alone" : fmt::to_string(fmt::join(names, ", "));
}

std::optional<std::int64_t> batch_of(const Report& run) {
  return run.ranks.empty() ? std::nullopt : run.ranks.front().typical_step.batch;
}

std::int64_t world_size_of(const Report& run) {
  return std::max(run.job.world_size.value_or(0), std::ssize(run.ranks));
}

void add_mismatches(const Report& base, const Report& run, std::vector<std::string>& mismatches) {
  const auto require_same = [&](std::string_view what, const auto& before, const auto& now) {
    std::string text = fmt::format("{} was {} and is {}", what, before, now);
    if (before != now && std::ranges::count(mismatches, text) == 0)
      mismatches.push_back(std::move(text));
  };
  require_same("the device", devices_of(base), devices_of(run));
  require_same("the world size", world_size_of(base), world_size_of(run));
  if (world_size_of(base) == world_size_of(run))
    require_same("the number of ranks that are traced", base.ranks.size(), run.ranks.size());
  if (const auto before = batch_of(base), now = batch_of(run); before && now)
    require_same("the batch", *before, *now);
  std::string overheads = overhead_mismatch(base, run);
  if (!overheads.empty() && std::ranges::count(mismatches, overheads) == 0)
    mismatches.push_back(std::move(overheads));
}

const Report& of_median_speed(std::span<const Report> runs) {
  std::vector<std::pair<double, std::size_t>> speeds;
  speeds.reserve(runs.size());
  for (std::size_t at = 0; at < runs.size(); ++at)
    speeds.emplace_back(step_time_of(runs[at]).value_or(StepTime{}).ns.value, at);
  std::ranges::sort(speeds);
  return runs[speeds[speeds.size() / 2].second];
}

void compare_ranks(const RankReport& base, const RankReport& now, Comparison& comparison) {
  comparison.rank = now.rank;
  if (!base.memory.empty() && !now.memory.empty())
    comparison.memory = changes_of(base, now, list_memory);
  if (base.steady_steps <= 0 || now.steady_steps <= 0) return;
  comparison.parts = changes_of(base, now, list_parts);
  comparison.counts = counts_of(base.typical_step, now.typical_step);
  if (!base.owners.modules.empty() && !now.owners.modules.empty())
    comparison.modules = changes_of(base, now, list_modules);
  for (Change& change : changes_of(base, now, list_work))
    (change.in == In::gpu ? comparison.kernels : comparison.operators).push_back(std::move(change));
  if (comparison.step_time) comparison.machine = machine_speed(*comparison.step_time, base, now);
  comparison.causes = causes_in(comparison);
}

}  // namespace

Comparison compare_runs(std::span<const Report> baselines, const Report& run) {
  Comparison comparison{.baseline_runs = std::ssize(baselines),
                        .step_time = slowdown_of(baselines, run)};
  for (const Report& each : baselines) add_mismatches(each, run, comparison.mismatches);
  const Report& base = of_median_speed(baselines);
  comparison.recompiles = changes_of(base, run, list_recompiles);
  comparison.new_findings = findings_only_of(run, base);
  comparison.gone_findings = findings_only_of(base, run);
  if (const RankReport* now = outline::featured_rank(run); now != nullptr && !base.ranks.empty()) {
    const auto same = std::ranges::find(base.ranks, now->rank, &RankReport::rank);
    compare_ranks(same == base.ranks.end() ? base.ranks.front() : *same, *now, comparison);
  }
  return comparison;
}

}  // namespace stepscope::analyzer
