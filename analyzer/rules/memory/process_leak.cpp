// The steps after warm-up are cut into stretches, and the lowest level of each must rise to the end
// without slowing down. So caches that level off are no leak, and neither are workers that grow
// until their epoch ends. A buffer that was reserved whole and fills slowly grows just like a leak,
// but the process asks for nothing more meanwhile. That counts only if the rest will not fit.
#include "analyzer/rules/memory/process_leak.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analyzer/evidence/wording.h"
#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/host/machine.h"
#include "analyzer/rules/memory/leak_line.h"
#include "analyzer/rules/memory/memory_evidence.h"
#include "analyzer/units.h"
#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

using Series = std::vector<const MachineSeries*>;

constexpr std::size_t fewest_stretches = 5;
constexpr std::size_t most_stretches = 24;
// Growth matters if it is this share of the process, or reaches the limit within that time.
constexpr double least_share_of_process = 0.05;
constexpr double week_ns = 7 * 86'400e9;
// In a shorter run a heap may still be warming up, by about so much.
constexpr std::int64_t long_run_ns = 30'000'000'000;
constexpr std::int64_t heap_warmup_bytes = 64 << 20;
// For so many steps, it may grow by any amount where only the framework allocates.
constexpr double heap_warmup_steps = 50;

enum class Holder : std::uint8_t { loop, others, shared };
constexpr std::array holders{Holder::loop, Holder::others, Holder::shared};

MachineCounter counter_of(Holder holder) {
  return holder == Holder::shared ? MachineCounter::shared_memory : MachineCounter::own_memory;
}

struct Growth {
  std::int64_t bytes() const { return last_bytes - first_bytes; }

  Holder holder{};
  std::set<trace::SourceId> sources;
  Interval time;
  double steps = 0;
  std::int64_t first_bytes = 0;
  std::int64_t last_bytes = 0;
  bool is_even = false;          // Each step gains about as much.
  std::int64_t swing_bytes = 0;  // The most that it gave back meanwhile.
  std::optional<double> room_bytes;
  double limit_bytes = 0;
};

Series series_of(const Machine& machine, MachineCounter counter, Holder holder) {
  if (holder != Holder::others) return machine.series(counter);
  Series others = machine.series(counter, Machine::Of::all);
  std::erase(others, machine.find(counter));
  return others;
}

// Workers are dismissed a little before the last step ends, and count until then all the same.
double total_at(const Series& series, std::int64_t time_ns, const Interval& whole) {
  const std::int64_t late_ns = whole.end_ns - whole.duration_ns() / 8;
  double total = 0;
  for (const MachineSeries* each : series) {
    if (each->known.start_ns <= time_ns && each->known.end_ns >= std::min(time_ns, late_ns))
      total += each->at(time_ns);
  }
  return total;
}

// How many steps had been done by then.
double steps_until(std::span<const trace::Step> steps, std::int64_t time_ns) {
  const auto next = std::ranges::upper_bound(steps, time_ns, {}, &trace::Step::start_ns);
  if (next == steps.begin()) return 0;
  const trace::Step& step = next[-1];
  return static_cast<double>(step.number) - static_cast<double>(steps.front().number) +
         std::min(share_of(time_ns - step.start_ns, step.duration_ns), 1.0);
}

// While one step stalls, a leak stands still too, and would seem to have levelled off.
std::vector<std::int64_t> without_stalls(std::span<const std::int64_t> times_ns,
                                         std::span<const trace::Step> steps) {
  const auto steps_between = [&](std::int64_t from_ns, std::int64_t to_ns) {
    return steps_until(steps, to_ns) - steps_until(steps, from_ns);
  };
  const double least_steps =
      steps_between(times_ns.front(), times_ns.back()) / static_cast<double>(4 * times_ns.size());
  std::vector kept{times_ns.front()};
  for (const std::int64_t time_ns : times_ns.subspan(1)) {
    if (steps_between(kept.back(), time_ns) >= least_steps) kept.push_back(time_ns);
  }
  return kept.size() < fewest_stretches ? std::vector(times_ns.begin(), times_ns.end()) : kept;
}

struct Level {
  std::int64_t time_ns = 0;
  std::int64_t bytes = 0;
};

// One for each stretch. The stretches have equally many readings of the loop's process.
std::vector<Level> lowest_levels(const Series& series, std::span<const std::int64_t> times_ns,
                                 const Interval& whole) {
  constexpr std::size_t most_looks = 16;
  const std::size_t count = std::min(times_ns.size(), most_stretches);
  std::vector<Level> levels;
  for (std::size_t stretch = 0; stretch < count; ++stretch) {
    const std::size_t first = times_ns.size() * stretch / count;
    const std::size_t end = times_ns.size() * (stretch + 1) / count;
    std::optional<Level> lowest;
    for (std::size_t at = first; at < end; at += (end - first) / most_looks + 1) {
      const std::int64_t bytes =
          std::llround(std::min(total_at(series, times_ns[at], whole), 0x1p60));
      if (!lowest || bytes < lowest->bytes) lowest = {times_ns[at], bytes};
    }
    levels.push_back(lowest.value_or(Level{}));
  }
  return levels;
}

// From the first level to the last, if they rise as a leak does.
std::optional<std::pair<Level, Level>> steady_rise(std::span<const Level> levels,
                                                   std::span<const trace::Step> steps) {
  if (levels.size() < fewest_stretches) return std::nullopt;
  const Level& first = levels.front();
  const Level& last = levels.back();
  // A rise far below the mean one is noise on a level that has stopped.
  const std::int64_t grain = (last.bytes - first.bytes) / (4 * std::ssize(levels));
  if (grain <= 0) return std::nullopt;
  std::vector<std::int64_t> rounded;
  for (const Level& level : levels) {
    const bool has_moved = rounded.empty() || std::abs(level.bytes - rounded.back()) >= grain;
    rounded.push_back(has_moved ? level.bytes : rounded.back());
  }
  // An allocator's heap grows by a few jumps until it is large enough.
  std::int64_t largest_jump = 0;
  for (std::size_t at = 1; at < rounded.size(); ++at)
    largest_jump = std::max(largest_jump, rounded[at] - rounded[at - 1]);
  if (2 * largest_jump > last.bytes - first.bytes) return std::nullopt;
  const auto distance = [&](std::size_t from, std::size_t to) -> std::int64_t {
    if (steps.empty()) return levels[to].time_ns - levels[from].time_ns;
    return std::llround(1000 * std::min(steps_until(steps, levels[to].time_ns) -
                                            steps_until(steps, levels[from].time_ns),
                                        0x1p50));
  };
  if (!keeps_rising(std::move(rounded), distance)) return std::nullopt;
  return std::pair{first, last};
}

bool rises_evenly(std::span<const Level> levels, std::span<const trace::Step> steps) {
  constexpr double most_deviation = 0.12;
  if (steps.empty()) return false;
  const Level& first = levels.front();
  const auto steps_to = [&](const Level& level) {
    return steps_until(steps, level.time_ns) - steps_until(steps, first.time_ns);
  };
  return std::ranges::all_of(levels, [&](const Level& level) {
    const double gained = share_of(level.bytes - first.bytes, levels.back().bytes - first.bytes);
    return std::abs(gained - steps_to(level) / std::max(steps_to(levels.back()), 1.0)) <=
           most_deviation;
  });
}

std::int64_t largest_fall(std::span<const Level> levels) {
  std::int64_t highest = 0;
  std::int64_t fall = 0;
  for (const Level& level : levels) {
    highest = std::max(highest, level.bytes);
    fall = std::max(fall, highest - level.bytes);
  }
  return fall;
}

void add_room(const Machine& machine, Growth& growth) {
  const MachineSeries* limit = machine.find(MachineCounter::memory_limit);
  const MachineSeries* used = machine.find(MachineCounter::memory_used);
  const MachineSeries* shm = machine.find(MachineCounter::shm_free);
  const std::int64_t end_ns = growth.time.end_ns;
  if (limit != nullptr && used != nullptr) {
    growth.limit_bytes = limit->at(end_ns);
    growth.room_bytes = std::max(growth.limit_bytes - used->at(end_ns), 0.0);
  }
  if (growth.holder == Holder::shared && shm != nullptr) growth.room_bytes = shm->at(end_ns);
}

std::optional<double> time_left_ns(const Growth& growth) {
  if (!growth.room_bytes) return std::nullopt;
  return *growth.room_bytes * share_of(growth.time.duration_ns(), growth.bytes());
}

// Whether it only touches, or maps, what was there before.
bool is_bounded(const Machine& machine, const Growth& growth, const Interval& whole) {
  const auto bytes = static_cast<double>(growth.bytes());
  if (growth.holder == Holder::shared)
    return -machine.change(MachineCounter::shm_free, growth.time) < bytes / 2;
  const Series reserved = series_of(machine, MachineCounter::reserved_memory, growth.holder);
  const double at_end = total_at(reserved, growth.time.end_ns, whole);
  if (reserved.empty() || at_end - total_at(reserved, growth.time.start_ns, whole) >= bytes / 4)
    return false;
  // Libraries reserve much that they never touch, so the end must also be near.
  return at_end - static_cast<double>(growth.last_bytes) < growth.room_bytes.value_or(at_end) ||
         bytes < least_share_of_process * growth.room_bytes.value_or(0);
}

bool matters(const Growth& growth, const Thresholds& thresholds) {
  const auto bytes = static_cast<double>(growth.bytes());
  const double least = thresholds[least_process_growth];
  return bytes >= least &&
         (share_of(growth.bytes(), growth.first_bytes) >= least_share_of_process ||
          growth.first_bytes == 0 ||
          (bytes >= 4 * least && time_left_ns(growth).value_or(week_ns) < week_ns));
}

std::optional<Growth> find_growth(const Subject& subject, const Machine& machine, Holder holder,
                                  std::span<const std::int64_t> times_ns) {
  const std::span<const trace::Step> steps = steps_after_warmup(subject.rank);
  const Interval whole{times_ns.front(), times_ns.back()};
  const Series series = series_of(machine, counter_of(holder), holder);
  const std::vector<Level> levels = lowest_levels(series, times_ns, whole);
  // Warm-up may outlast its steps, and a leak may begin late.
  for (const std::size_t skipped : {std::size_t{0}, levels.size() / 4, levels.size() / 2}) {
    if (skipped > 0 && levels.size() - skipped < 2 * fewest_stretches) break;
    const auto rise = steady_rise(std::span{levels}.subspan(skipped), steps);
    if (!rise) continue;
    const auto& [first, last] = *rise;
    // What rises no higher than it was before is the last tooth of a saw.
    const auto earlier = std::span{levels}.first(skipped + 1);
    const std::int64_t highest = std::ranges::max(earlier, {}, &Level::bytes).bytes;
    if (2 * (last.bytes - highest) < last.bytes - first.bytes) continue;
    Growth growth{.holder = holder,
                  .time = {first.time_ns, last.time_ns},
                  .steps = steps_until(steps, last.time_ns) - steps_until(steps, first.time_ns),
                  .first_bytes = first.bytes,
                  .last_bytes = last.bytes,
                  .is_even = rises_evenly(std::span{levels}.subspan(skipped), steps),
                  .swing_bytes = largest_fall(std::span{levels}.subspan(skipped))};
    for (const MachineSeries* each : series) growth.sources.insert(each->source);
    add_room(machine, growth);
    if (matters(growth, subject.thresholds) && !is_bounded(machine, growth, whole)) return growth;
  }
  return std::nullopt;
}

const MemoryUse* host_memory(const RankReport& figures) {
  const auto host = std::ranges::find_if(
      figures.memory, [](const MemoryUse& use) { return is_host_label(use.device); });
  return host == figures.memory.end() ? nullptr : &*host;
}

// What the host's tensors gained in that time. Their own events judge them better.
std::int64_t growth_of_tensors(const RankReport& figures, const Growth& growth) {
  const MemoryUse* host = host_memory(figures);
  if (growth.holder == Holder::others || host == nullptr) return 0;
  return std::llround(static_cast<double>(host->growth_bytes_per_step.value_or(0)) * growth.steps);
}

// A heap grows by fits and starts until all that passes through it has found room. With workers,
// batches and their threads keep that up for hundreds of steps, and nearly as evenly as a leak.
bool may_be_warming_up(const Subject& subject, const Machine& machine, const Growth& growth) {
  if (growth.holder == Holder::shared || growth.time.duration_ns() >= long_run_ns) return false;
  if (growth.is_even && !machine.has(MachineCounter::own_memory, Machine::Of::workers))
    return false;
  std::int64_t most_bytes = heap_warmup_bytes;
  if (growth.holder == Holder::others) {
    const Series all = series_of(machine, MachineCounter::own_memory, growth.holder);
    const std::int64_t middle_ns = growth.time.start_ns + growth.time.duration_ns() / 2;
    most_bytes *= std::ranges::count_if(
        all, [&](const MachineSeries* each) { return each->known.contains(middle_ns); });
  } else if (const MemoryUse* host = host_memory(subject.figures)) {
    most_bytes = std::max(most_bytes, host->peak.total_bytes);
  }
  // Arrays that come and go are no tensors, and the last reading may have caught them.
  return growth.bytes() < most_bytes + growth.swing_bytes;
}

Verdict as_too_short(Verdict of_tensors, std::int64_t bytes) {
  if (!std::holds_alternative<Clean>(of_tensors)) return of_tensors;
  return NotChecked{
      fmt::format("memory grew by {}, but the run is too short to tell a leak from warming up; "
                  "record for a minute or more",
                  format_bytes(bytes))};
}

// The most that any of the holders gained from the first of these times to the last.
std::int64_t largest_gain(const Machine& machine, std::span<const std::int64_t> times_ns) {
  if (times_ns.empty()) return 0;
  const Interval whole{times_ns.front(), times_ns.back()};
  double most = 0;
  for (const Holder holder : holders) {
    const Series series = series_of(machine, counter_of(holder), holder);
    const double first = total_at(series, whole.start_ns, whole);
    // The last reading may have come as the process was freeing all.
    for (const std::int64_t time_ns : times_ns.last(std::min<std::size_t>(times_ns.size(), 2)))
      most = std::max(most, total_at(series, time_ns, whole) - first);
  }
  return std::llround(std::min(most, 0x1p60));
}

// Too few readings cannot show a leak, but they can show that memory did not stay as it was.
Verdict judge_briefly(const Subject& subject, const Machine& machine,
                      std::span<const std::int64_t> times_ns, Verdict of_tensors) {
  const std::size_t of_startup = subject.rank.steps.empty() ? times_ns.size() / 2 : 0;
  const std::int64_t gain = largest_gain(machine, times_ns.subspan(of_startup));
  if (static_cast<double>(gain) < subject.thresholds[least_process_growth]) return of_tensors;
  return as_too_short(std::move(of_tensors), gain);
}

Verdict judge_without_readings(const Subject& subject, Verdict of_tensors) {
  const Health health = trace::health_of(subject.rank.catalog, subject.rank.events);
  const auto refusal = std::ranges::find(health.issues, trace::HealthCause::machine_not_recorded,
                                         &trace::HealthIssue::cause);
  if (refusal == health.issues.end() || !std::holds_alternative<Clean>(of_tensors))
    return of_tensors;
  return NotChecked{refusal->message};
}

std::string format_long_time(double ns) {
  const double minutes = ns / 60e9;
  if (minutes < 2) return format_duration(std::llround(ns));
  if (minutes < 120) return fmt::format("{:.0f} minutes", minutes);
  if (minutes < 48 * 60) return fmt::format("{:.0f} hours", minutes / 60);
  return fmt::format("{:.0f} days", minutes / (24 * 60));
}

void add_time_left(const Growth& growth, Finding& finding) {
  const std::optional<double> left_ns = time_left_ns(growth);
  if (!left_ns) return;
  const auto whole = [](double number) -> std::int64_t {
    return std::llround(std::min(number, 0x1p62));
  };
  finding.summary += fmt::format(
      " At this rate {} in {}.",
      growth.holder == Holder::shared
          ? "/dev/shm is full"
          : fmt::format("the limit of {} is reached", format_bytes(whole(growth.limit_bytes))),
      format_long_time(*left_ns));
  finding.evidence.emplace_back("time_left_ns", whole(*left_ns));
}

std::string advise(const LinkedRank& rank, Holder holder) {
  constexpr Wording of_loop{
      .pytorch =
          "Find the list, dict or cache that grows in every step, and bound it, "
          "as with collections.deque(maxlen=N), or write its entries out and drop them.",
      .engine = "Find the container or cache that grows in every step, and empty or bound it.",
      .neutral = "Find the container or cache that grows in every step, and empty or bound it."};
  switch (holder) {
    case Holder::loop: break;
    case Holder::others:
      return "Find the list or cache that the data set adds to for each sample, and bound it. Keep "
             "a large data set in NumPy arrays and not in Python objects, of which each forked "
             "worker makes a copy as it reads them.";
    case Holder::shared:
      return "A worker's batch lies in shared memory for as long as any tensor of it is kept. Keep "
             "a number or a clone() of what you need, and not the batch.";
  }
  return of_loop.for_trace(rank);
}

// Such a heap levels off, so its rate says nothing of when the limit is reached.
void blame_heap(const LinkedRank& rank, Finding& finding) {
  constexpr Wording trim{.pytorch = R"(ctypes.CDLL("libc.so.6").malloc_trim(0))",
                         .engine = "malloc_trim(0)",
                         .neutral = "malloc_trim(0)"};
  finding.title = "The process's heap grows, though its tensors do not";
  finding.fix = fmt::format(
      "Most likely malloc keeps what tensors have freed, which levels off. Call {} every few steps "
      "to give it back. Only if memory still grows does a list or a cache keep it.",
      trim.for_trace(rank));
}

// Nothing if it is only the heap, and too early to say that it will not level off.
std::optional<Finding> describe(const Subject& subject, const Growth& growth) {
  constexpr std::array whose{"The process's own memory", "The workers' own memory",
                             "The process's shared memory"};
  const bool has_steps = growth.steps >= 1;
  const std::int64_t per_step =
      std::llround(static_cast<double>(growth.bytes()) / std::max(growth.steps, 1.0));
  const double per_s = 1e9 * share_of(growth.bytes(), growth.time.duration_ns());
  Finding finding{
      .title = growth.holder == Holder::others ? "The workers' memory grows with every step"
                                               : "The process's memory grows with every step",
      .summary = fmt::format("{} gains {} a {}: from {} to {} in {}.",
                             whose.at(static_cast<std::size_t>(growth.holder)),
                             format_bytes(has_steps ? per_step : std::llround(per_s)),
                             has_steps ? "step" : "second", format_bytes(growth.first_bytes),
                             format_bytes(growth.last_bytes),
                             has_steps ? format_count(std::llround(growth.steps), "step")
                                       : format_duration(growth.time.duration_ns())),
      .fix = advise(subject.rank, growth.holder),
      .assumption = "Assumes that memory stays where it was; a longer run saves more.",
      .evidence = {{"device", "cpu"},
                   {"memory", std::array{"process", "workers", "shared"}.at(
                                  static_cast<std::size_t>(growth.holder))},
                   {"bytes_per_s", per_s},
                   {"first_bytes", growth.first_bytes},
                   {"last_bytes", growth.last_bytes}},
      .saving_bytes = growth.bytes()};
  if (has_steps) {
    finding.evidence.emplace_back("bytes_per_step", per_step);
    finding.evidence.emplace_back("steps", static_cast<std::int64_t>(std::llround(growth.steps)));
  }
  const bool is_of_framework =
      growth.holder != Holder::shared &&
      add_leak_line(subject.rank, growth.sources, growth.time, per_step, finding);
  if (is_of_framework && growth.holder == Holder::loop) {
    if (growth.time.duration_ns() < long_run_ns && growth.steps < heap_warmup_steps)
      return std::nullopt;
    blame_heap(subject.rank, finding);
  } else {
    add_time_left(growth, finding);
  }
  finding.places = {{finding.location}};
  return finding;
}

void join(Finding& lead, const Finding& other) {
  lead.summary += " Besides: " + other.summary;
  lead.places.insert(lead.places.end(), other.places.begin(), other.places.end());
}

}  // namespace

Verdict with_process_leak(const Subject& subject, Verdict of_tensors) {
  const Machine machine{subject.rank};
  const MachineSeries* clock = machine.find(MachineCounter::cpu_time);
  if (clock == nullptr) return judge_without_readings(subject, std::move(of_tensors));
  const Interval time = time_after_warmup(subject.rank);
  std::vector<std::int64_t> times_ns;
  for (const MachineSeries::Reading& reading : clock->readings) {
    if (time.contains(reading.time_ns)) times_ns.push_back(reading.time_ns);
  }
  // Without steps, start-up cannot be told from training, so only a long run is judged.
  if (times_ns.size() < fewest_stretches ||
      (subject.rank.steps.empty() && times_ns.back() - times_ns.front() < long_run_ns)) {
    return judge_briefly(subject, machine, times_ns, std::move(of_tensors));
  }

  times_ns = without_stalls(times_ns, steps_after_warmup(subject.rank));
  for (const Holder holder : holders) {
    const std::optional<Growth> growth = find_growth(subject, machine, holder, times_ns);
    if (!growth) continue;
    auto* known = std::get_if<Diagnosis>(&of_tensors);
    if (2 * growth_of_tensors(subject.figures, *growth) >= growth->bytes()) {
      if (known != nullptr) add_time_left(*growth, known->finding);
      continue;
    }
    std::optional<Finding> finding =
        may_be_warming_up(subject, machine, *growth) ? std::nullopt : describe(subject, *growth);
    if (!finding) {
      of_tensors = as_too_short(std::move(of_tensors), growth->bytes());
      continue;
    }
    if (known != nullptr && known->finding.saving_bytes >= finding->saving_bytes) {
      join(known->finding, *finding);
      continue;
    }
    if (known != nullptr) join(*finding, known->finding);
    of_tensors = Diagnosis{*std::move(finding)};
  }
  return of_tensors;
}

}  // namespace stepscope::analyzer
