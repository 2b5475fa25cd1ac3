// Memory that is live at the end of a step, and more of it after each.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <span>

#include "analyzer/evidence/places.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/memory/memory_holders.h"
#include "analyzer/metrics/memory/memory_periods.h"
#include "analyzer/rules/memory/leak_evidence.h"
#include "analyzer/rules/memory/memory_evidence.h"
#include "analyzer/rules/memory/process_leak.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "base/statistics.h"

namespace stepscope::analyzer {
namespace {

using trace::Category;
using Levels = std::vector<std::int64_t>;
using Periods = std::span<const MemoryPeriod>;

constexpr Threshold least_bytes_per_step{"leak-bytes-per-step", 1024};
// Of the peak, that a thousand steps would add.
constexpr Threshold least_share{"leak-share", 0.01};

// Of what is in use when a request fails. A leak of that size is the cause.
constexpr double least_fatal_share = 0.05;

constexpr std::size_t fewest_steps = 4;
constexpr std::size_t most_summarized_steps = 10'000;
// Without steps, a turn must give back this many times what it keeps. The layers of one forward
// pass repeat too, but keep most of what they make.
constexpr std::int64_t least_turnover = 4;

struct Leak {
  Periods periods;
  std::int64_t bytes_per_step = 0;
};

std::int64_t inputs_at_end(const MemoryPeriod& period) {
  return period.end.bytes[static_cast<std::size_t>(Category::input)];
}

Levels ends(Periods periods) {
  Levels levels;
  for (const MemoryPeriod& period : periods) levels.push_back(period.end.total_bytes);
  return levels;
}

Levels ends_without_inputs(Periods periods) {
  Levels levels;
  for (const MemoryPeriod& period : periods)
    levels.push_back(period.end.total_bytes - inputs_at_end(period));
  return levels;
}

// A queue of batches may fill for a long time, but its batches leave it. So only those inputs
// count that are still there at the end.
Levels lasting_ends(const LinkedRank& rank, const DeviceSet& device, Periods periods) {
  Levels kept(periods.size());
  for (const LiveBlock& block : blocks_live_at(rank, device, periods.back().end)) {
    if (block.category != Category::input) continue;
    const auto period =
        std::ranges::upper_bound(periods, std::size_t{rank.allocations.blocks[block.index].made},
                                 {}, [](const MemoryPeriod& each) { return each.end.events; });
    kept[static_cast<std::size_t>(period - periods.begin())] += block.bytes;
  }
  std::partial_sum(kept.begin(), kept.end(), kept.begin());
  std::ranges::transform(kept, ends_without_inputs(periods), kept.begin(), std::plus{});
  return kept;
}

bool keeps_growing(Periods periods, Levels levels) {
  return keeps_rising(std::move(levels), [&](std::size_t from, std::size_t to) {
    return steps_between(periods, from, to);
  });
}

bool matters(std::int64_t bytes_per_step, const MemoryUse& use, const Thresholds& thresholds) {
  return bytes_per_step > 0 &&
         static_cast<double>(bytes_per_step) >= thresholds[least_bytes_per_step] &&
         1000 * share_of(bytes_per_step, use.peak.total_bytes) >= thresholds[least_share];
}

// One that begins late must rise well above all before it, or it is the last tooth of a saw.
std::optional<Leak> find_late_leak(Periods periods) {
  const std::size_t half = periods.size() / 2;
  if (half < 2 * fewest_steps) return std::nullopt;
  const Levels levels = ends_without_inputs(periods);
  const auto [lowest, highest] = std::ranges::minmax(std::span{levels}.first(half));
  const Periods later = periods.subspan(half);
  const Levels late(levels.begin() + static_cast<std::ptrdiff_t>(half), levels.end());
  if (levels.back() - highest <= highest - lowest || !keeps_growing(later, late))
    return std::nullopt;
  return Leak{later, typical_growth(later, late)};
}

std::optional<Leak> find_growth(Periods periods, const Levels& levels) {
  if (keeps_growing(periods, levels)) return Leak{periods, typical_growth(periods, levels)};
  return find_late_leak(periods);
}

std::optional<Leak> find_leak(const LinkedRank& rank, const DeviceSet& device, Periods periods) {
  const std::optional<Leak> leak = find_growth(periods, lasting_ends(rank, device, periods));
  const MemoryPeriod& last = periods.back();
  if (leak && !last.step &&
      last.peak_bytes - last.end.total_bytes < least_turnover * leak->bytes_per_step) {
    return std::nullopt;
  }
  return leak;
}

// Between windows a batch may not be known as one, and its size may vary by chance.
std::optional<Leak> find_clear_growth(Periods periods, const Levels& levels) {
  constexpr std::int64_t least_rise_over_noise = 3;
  const std::optional<Leak> leak = find_growth(periods, levels);
  if (!leak) return std::nullopt;
  const std::size_t first = periods.size() - leak->periods.size();
  Levels noise;
  for (std::size_t at = first + 1; at < periods.size(); ++at) {
    noise.push_back(std::abs(levels[at] - levels[at - 1] -
                             leak->bytes_per_step * steps_between(periods, at - 1, at)));
  }
  const std::int64_t rise =
      leak->bytes_per_step * steps_between(periods, first, periods.size() - 1);
  return rise >= least_rise_over_noise * lower_median(std::move(noise)) ? leak : std::nullopt;
}

// Only the windows can tell batches that stay from a queue of them that fills.
std::optional<Leak> find_leak_between_windows(const LinkedRank& rank, const MemoryUse& use,
                                              Periods periods) {
  if (const std::optional<Leak> leak = find_clear_growth(periods, ends(periods))) {
    const MemoryPeriod& first = leak->periods.front();
    const MemoryPeriod& last = leak->periods.back();
    if (4 * (inputs_at_end(last) - inputs_at_end(first)) <
        last.end.total_bytes - first.end.total_bytes)
      return leak;
    const auto kept = kept_in_each_step(rank, use, leak->periods, leak->bytes_per_step);
    if (!kept || std::ranges::count(*kept, Category::input, &Holding::category) > 0) return leak;
  }
  return find_clear_growth(periods, ends_without_inputs(periods));
}

// Most of what leaks is made in steps without detail, which name no maker. So those with detail
// stand for all, if they show a fair part of the leak.
std::vector<Holding> gains_of(const LinkedRank& rank, const MemoryUse& use, const Leak& leak) {
  const MemoryPeriod& first = leak.periods.front();
  const MemoryPeriod& last = leak.periods.back();
  const std::int64_t steps = steps_between(leak.periods, 0, leak.periods.size() - 1);
  if (first.step && !std::ranges::all_of(std::span{rank.steps}.subspan(
                                             *first.step, static_cast<std::size_t>(steps) + 1),
                                         &trace::Step::has_detail)) {
    auto kept = kept_in_each_step(rank, use, leak.periods, leak.bytes_per_step)
                    .value_or(std::vector<Holding>{});
    std::int64_t shown_bytes = 0;
    for (const Holding& each : kept) shown_bytes += each.bytes;
    const double scale =
        static_cast<double>(steps) * std::min(1.0, share_of(leak.bytes_per_step, shown_bytes));
    for (Holding& each : kept)
      each.bytes = static_cast<std::int64_t>(static_cast<double>(each.bytes) * scale);
    if (4 * shown_bytes >= leak.bytes_per_step) return kept;
  }
  return gains_between(rank, {rank, use.device}, first.end, last.end);
}

std::string advise(Category category, trace::Framework framework) {
  const bool is_pytorch = framework == trace::Framework::pytorch;
  switch (category) {
    case Category::activation:
      return fmt::format(
          "Look for a loss or an output that is kept or added up across steps: it holds its graph. "
          "Keep {} instead, and bound any cache.",
          is_pytorch ? "loss.item() or output.detach().cpu()" : "its value or a detached copy");
    case Category::input: return "Look for a list or a cache that keeps every batch, and bound it.";
    case Category::gradient:
    case Category::autograd_detail:
      return fmt::format("Look for {}a list that keeps gradients across steps.",
                         is_pytorch ? "backward(create_graph=True), a hook or " : "a hook or ");
    case Category::parameter:
    case Category::optimizer_state:
      return "Make the model and the optimizer once, outside the loop, and drop old copies.";
    default: return "Find the list or cache that keeps these blocks, and empty or bound it.";
  }
}

std::vector<Place> places_of(std::span<const Holding> gains, const Leak& leak, const MemoryUse& use,
                             const Thresholds& thresholds) {
  std::map<std::string, std::int64_t> bytes_by_location;
  for (const Holding& gain : gains) bytes_by_location[location_of(gain)] += gain.bytes;
  return weigh_places(
      bytes_by_location, static_cast<double>(leak.bytes_per_step),
      std::max(thresholds[least_bytes_per_step],
               thresholds[least_share] * static_cast<double>(use.peak.total_bytes) / 1000));
}

// An output that is kept with its graph holds its batch too, and that may be the larger part.
Holding cause_of(std::span<const Holding> gains, const Holding& most) {
  if (most.category != Category::input) return most;
  const auto kept = std::ranges::find(gains, Category::activation, &Holding::category);
  return kept != gains.end() && 4 * kept->bytes >= most.bytes ? *kept : most;
}

Finding describe(const Subject& subject, const MemoryUse& use, const Leak& leak) {
  const LinkedRank& rank = subject.rank;
  const MemoryPeriod& first = leak.periods.front();
  const MemoryPeriod& last = leak.periods.back();
  const std::int64_t steps = steps_between(leak.periods, 0, leak.periods.size() - 1);
  const std::int64_t grown_bytes = last.end.total_bytes - first.end.total_bytes;
  const std::vector<Holding> gains = gains_of(rank, use, leak);
  const Holding most = gains.empty() ? Holding{} : gains.front();
  const Holding cause = cause_of(gains, most);
  Finding finding{
      .title = "Memory grows with every step",
      .summary =
          fmt::format("Live memory on {} gains {} a step: from {} to {} in {}.", device_name(use),
                      format_bytes(leak.bytes_per_step), format_bytes(first.end.total_bytes),
                      format_bytes(last.end.total_bytes),
                      format_count(steps, last.step ? "step" : "inferred step")),
      .location = location_of(cause),
      .fix = advise(cause.category, rank.events.facts.framework),
      .assumption = "Assumes that memory stays where it was; a longer run saves more.",
      .evidence = {{"device", device_name(use)},
                   {"bytes_per_step", leak.bytes_per_step},
                   {"steps", steps},
                   {"first_bytes", first.end.total_bytes},
                   {"last_bytes", last.end.total_bytes}},
      .saving_bytes =
          std::min(std::max(grown_bytes, leak.bytes_per_step), leak.bytes_per_step * steps),
  };
  if (const auto& failure = use.out_of_memory)
    finding.stops_the_job =
        share_of(*finding.saving_bytes, failure->level.total_bytes) >= least_fatal_share;
  if (finding.stops_the_job) finding.summary += " Then the job ran out of memory.";
  finding.places = places_of(gains, leak, use, subject.thresholds);
  const bool has_category = most.category != Category::unknown;
  const std::string category{has_category ? trace::name_of(most.category) : ""};
  if (const std::string maker = made_by(most); has_category || !maker.empty()) {
    finding.summary += fmt::format(" The largest part, {}, is{}{}{}{}.", format_bytes(most.bytes),
                                   has_category ? " " + category + " memory" : "",
                                   has_category && use.has_inferred_categories ? " (inferred)" : "",
                                   maker.empty() ? "" : " made", maker);
  }
  for (const auto& [key, text] :
       {std::pair{"category", category}, {"operator", most.op}, {"module", most.module}}) {
    if (!text.empty()) finding.evidence.emplace_back(key, text);
  }
  if (use.capacity_bytes) {
    const std::int64_t steps_left =
        std::max<std::int64_t>(*use.capacity_bytes - last.peak_bytes, 0) / leak.bytes_per_step;
    finding.summary +=
        fmt::format(" Its {} will be full within {}.", format_bytes(*use.capacity_bytes),
                    format_count(steps_left, "step"));
    finding.evidence.emplace_back("steps_left", steps_left);
  }
  return finding;
}

// Each step's peak stands for its end. Empty unless some steps lack detail and all have a peak.
std::vector<MemoryPeriod> summarized_periods(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const std::span<const trace::Step> steps = steps_after_warmup(rank);
  if (std::ranges::all_of(steps, &trace::Step::has_detail)) return {};
  std::vector<MemoryPeriod> periods;
  // Of a very long run, evenly spaced steps tell as much.
  const std::size_t stride = steps.size() / most_summarized_steps + 1;
  for (std::size_t at = rank.warmup_steps; at < rank.warmup_steps + steps.size(); at += stride) {
    const trace::Step& step = subject.figures.steps[at];
    if (step.peak_bytes == trace::absent) return {};
    const auto later = std::ranges::lower_bound(rank.events.memory, step.end_ns(), {},
                                                &trace::MemoryEvent::time_ns);
    periods.push_back(
        {.step = at,
         .end = {.time_ns = step.end_ns(),
                 .events = static_cast<std::size_t>(later - rank.events.memory.begin()),
                 .total_bytes = step.peak_bytes},
         .peak_bytes = step.peak_bytes});
  }
  return periods;
}

Verdict judge(const Subject& subject, const MemoryUse& use, const std::optional<Leak>& leak) {
  if (!leak || !matters(leak->bytes_per_step, use, subject.thresholds)) return Clean{};
  return Diagnosis{describe(subject, use, *leak)};
}

Verdict judge_device(const Subject& subject, const MemoryUse& use) {
  // A few windows can miss a leak, or take one tooth of a saw for one.
  const std::vector<MemoryPeriod> exact = periods_with_exact_ends(subject, use);
  if (exact.size() >= fewest_steps)
    return judge(subject, use, find_leak_between_windows(subject.rank, use, exact));
  // A summary tells of the fullest device.
  if (&use == subject.figures.memory.data()) {
    const std::vector<MemoryPeriod> all = summarized_periods(subject);
    if (all.size() >= fewest_steps) return judge(subject, use, find_growth(all, ends(all)));
  }
  const Periods periods = steady_periods(use);
  if (periods.size() < fewest_steps) {
    const auto grows = [&](const MemoryPeriod& before, const MemoryPeriod& after) {
      return matters(after.end.total_bytes - before.end.total_bytes, use, subject.thresholds);
    };
    if (periods.size() > 1 && std::ranges::adjacent_find(periods, grows) == periods.end())
      return Clean{};
    return NotChecked{fmt::format("too few steps to tell a leak; record at least {} after warm-up",
                                  fewest_steps)};
  }
  return judge(subject, use, find_leak(subject.rank, {subject.rank, use.device}, periods));
}

Verdict check(const Subject& subject) {
  return with_process_leak(subject, judge_each_device(subject, judge_device));
}

}  // namespace

Rule memory_leak_rule() {
  return {.name = "memory-leak",
          .needs = {Need::memory},
          .thresholds = {least_bytes_per_step, least_share, least_process_growth},
          .check = check,
          .points_at = PointsAt::memory};
}

}  // namespace stepscope::analyzer
