#include "analyzer/rules/memory/leak_evidence.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "analyzer/link/steps/steps.h"
#include "analyzer/metrics/memory/memory_holders.h"
#include "analyzer/metrics/memory/memory_periods.h"
#include "base/statistics.h"
#include "trace/model/counted_memory.h"

namespace stepscope::analyzer {
namespace {

// Known steps crowd at the start of a run and in its windows. Each stretch gives only one.
constexpr std::size_t stretches = 64;

using BytesByStep = std::vector<std::int64_t>;

// By the end of the step that each is for.
std::map<std::int64_t, MemorySample> marked_levels(const LinkedRank& rank, const MemoryUse& use) {
  std::map<std::int64_t, MemorySample> levels;
  if (std::ranges::none_of(rank.events.memory, trace::marks_exact_level)) return levels;
  replay_memory(rank, {rank, use.device}, [&](const MemorySample& level) {
    if (level.events > 0 && trace::marks_exact_level(rank.events.memory[level.events - 1]))
      levels[level.time_ns + 1] = level;
  });
  return levels;
}

std::map<Maker, BytesByStep> lasting_bytes(const LinkedRank& rank, const MemoryUse& use,
                                           std::span<const MemoryPeriod> detailed,
                                           const MemorySample& end) {
  std::map<Maker, BytesByStep> bytes;
  for (const LiveBlock& live : blocks_live_at(rank, {rank, use.device}, end)) {
    const Block& block = rank.allocations.blocks[live.index];
    const trace::MemoryEvent& made = rank.events.memory[block.made];
    const auto period = std::ranges::upper_bound(
        detailed, made.time_ns, {}, [](const MemoryPeriod& each) { return each.time.end_ns; });
    if (made.action != trace::MemoryAction::allocate || period == detailed.end() ||
        !period->time.contains(made.time_ns))
      continue;
    Maker maker = maker_of(rank, block);
    maker.category = live.category;
    BytesByStep& of_maker = bytes.try_emplace(maker, detailed.size()).first->second;
    of_maker[static_cast<std::size_t>(period - detailed.begin())] += live.bytes;
  }
  return bytes;
}

}  // namespace

std::vector<MemoryPeriod> periods_with_exact_ends(const Subject& subject, const MemoryUse& use) {
  const LinkedRank& rank = subject.rank;
  const std::map<std::int64_t, MemorySample> levels = marked_levels(rank, use);
  if (levels.empty()) return {};
  const std::size_t first = rank.warmup_steps;
  const std::size_t count = steps_after_warmup(rank).size();
  std::map<std::size_t, MemoryPeriod> known;
  for (std::size_t at = first; at < first + count; ++at) {
    const auto level = levels.find(rank.steps[at].end_ns());
    if (level == levels.end()) continue;
    // A summary tells of the fullest device.
    const bool has_peak = &use == subject.figures.memory.data();
    known[at] = {.step = at,
                 .end = level->second,
                 .peak_bytes = std::max(level->second.total_bytes,
                                        has_peak ? subject.figures.steps[at].peak_bytes : 0)};
  }
  if (known.empty()) return {};
  for (const MemoryPeriod& period : steady_periods(use)) {
    if (period.step && *period.step >= first) known[*period.step] = period;
  }

  std::vector<MemoryPeriod> periods;
  const auto stretch_of = [&](std::size_t at) { return (at - first) * stretches / count; };
  std::size_t before = first;
  for (const auto& [at, period] : known) {
    if (at - before > count / 4 + 1) return {};
    if (periods.empty() || stretch_of(at) != stretch_of(before) || at == known.rbegin()->first)
      periods.push_back(period);
    before = at;
  }
  return first + count > before + count / 4 + 1 ? std::vector<MemoryPeriod>{} : periods;
}

std::optional<std::vector<Holding>> kept_in_each_step(const LinkedRank& rank, const MemoryUse& use,
                                                      std::span<const MemoryPeriod> periods,
                                                      std::int64_t leaked_bytes_per_step) {
  // The only window may lie in the warm-up. Its first step makes the optimizer's state.
  const std::optional<std::size_t> first =
      periods.front().step <= rank.warmup_steps ? std::size_t{1} : periods.front().step;
  // What the last step has made need not stay.
  const std::span<const MemoryPeriod> detailed{
      std::ranges::lower_bound(use.periods, first, {}, &MemoryPeriod::step),
      std::ranges::lower_bound(use.periods, std::max(first, periods.back().step), {},
                               &MemoryPeriod::step)};
  if (detailed.empty()) return std::nullopt;
  const std::map<Maker, BytesByStep> bytes = lasting_bytes(rank, use, detailed, periods.back().end);

  // What was made once would count as often as steps were left out. The mean is only for a leak
  // that most steps have no part in.
  std::int64_t usual_bytes = 0;
  for (const auto& [maker, each] : bytes) usual_bytes += lower_median(each);
  const bool is_steady = 2 * usual_bytes >= leaked_bytes_per_step;
  std::vector<Holding> kept;
  for (const auto& [maker, each] : bytes) {
    const std::int64_t per_step =
        is_steady ? lower_median(each) : std::reduce(each.begin(), each.end()) / std::ssize(each);
    if (per_step > 0) kept.emplace_back(describe(rank, maker)).bytes = per_step;
  }
  std::ranges::stable_sort(kept, std::ranges::greater{}, &Holding::bytes);
  return kept;
}

}  // namespace stepscope::analyzer
