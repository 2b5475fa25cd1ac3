// An allocator that holds far more than was ever in use at once.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/metrics/memory/memory_holders.h"
#include "analyzer/metrics/memory/memory_periods.h"
#include "analyzer/rules/memory/memory_evidence.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "base/statistics.h"
#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

// What is reserved beyond the peak in use must reach all three.
constexpr Threshold least_bytes{"fragmentation-bytes", 64 << 20};
// Of what is reserved.
constexpr Threshold least_share{"fragmentation-share", 0.35};
// Of the device's memory, where that is known.
constexpr Threshold least_device_share{"fragmentation-device-share", 0.02};

// What the later steps typically reach or, without steps, what is held at the end.
std::int64_t lasting_reserve(const MemoryUse& use) {
  const std::span<const MemoryPeriod> periods = steady_periods(use);
  std::vector<std::int64_t> peaks;
  for (const MemoryPeriod& period : periods.subspan(periods.size() / 2)) {
    if (period.peak_reserved_bytes) peaks.push_back(*period.peak_reserved_bytes);
  }
  return peaks.empty() ? use.curve.back().reserved_bytes.value_or(0) : lower_median(peaks);
}

// Whose requests found no room in the cache after the first step, and what was reserved for them.
struct Refills {
  std::int64_t count = 0;
  std::map<Maker, std::int64_t> bytes_by_maker;
};

Refills find_refills(const LinkedRank& rank, const MemoryUse& use) {
  const DeviceSet device{rank, use.device};
  const std::size_t from = use.periods.empty() ? 0 : use.periods.front().end.events;
  std::map<trace::DeviceId, std::int64_t> reserved;
  Refills refills;
  for (std::size_t at = 0; at < use.curve.back().events; ++at) {
    const trace::MemoryEvent& event = rank.events.memory[at];
    const BlockIndex block = rank.allocations.block_of_event[at];
    if (!device.contains(event.device) || block == no_block ||
        event.reserved_bytes == trace::absent)
      continue;
    std::int64_t& before = reserved.try_emplace(event.device, event.reserved_bytes).first->second;
    const std::int64_t added = event.reserved_bytes - std::exchange(before, event.reserved_bytes);
    if (added <= 0 || at < from || event.action != trace::MemoryAction::allocate) continue;
    ++refills.count;
    refills.bytes_by_maker[maker_of(rank, rank.allocations.blocks[block])] += added;
  }
  return refills;
}

std::string advise(const MemoryUse& use, trace::Framework framework, bool is_still_growing) {
  const bool is_pytorch = framework == trace::Framework::pytorch && is_cuda_label(use.device);
  std::string_view release = "release the allocator's cache";
  if (is_pytorch) release = "call torch.cuda.empty_cache()";
  if (framework == trace::Framework::engine) release = "call empty_cache()";
  const std::string_view setting =
      is_pytorch ? "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. " : "";
  if (is_still_growing) {
    return fmt::format(
        "{}Pad batches to one size or a few, so that cached blocks fit, or {} when "
        "the sizes change.",
        setting, release);
  }
  return fmt::format("{}If an earlier phase needed more, {} after it.", setting, release);
}

Finding describe(const LinkedRank& rank, const MemoryUse& use, std::int64_t reserved_bytes) {
  const std::int64_t used_bytes = use.peak.total_bytes;
  const Refills refills = find_refills(rank, use);
  Finding finding{
      .title = "The allocator holds far more than is used",
      .summary =
          fmt::format("{} stays reserved on {}, where at most {} is in use.",
                      format_bytes(reserved_bytes), device_name(use), format_bytes(used_bytes)),
      .fix = advise(use, rank.events.facts.framework, refills.count > 0),
      .assumption = "Assumes that the allocator then needs no more than the peak in use.",
      .evidence = {{"device", device_name(use)},
                   {"reserved_bytes", reserved_bytes},
                   {"peak_bytes", used_bytes},
                   {"refills", refills.count}},
      .saving_bytes = reserved_bytes - used_bytes,
  };
  if (refills.count == 0) return finding;
  const Holding holding = describe(rank, costliest_of(refills.bytes_by_maker));
  const std::string maker = made_by(holding);
  finding.summary += fmt::format(" The reserve grew {}{}{}.", format_count(refills.count, "time"),
                                 maker.empty() ? "" : ", most for blocks made", maker);
  finding.location = location_of(holding);
  return finding;
}

// A request failed although the allocator held enough, and far more than it always leaves unused.
std::optional<Finding> explain_failure(const LinkedRank& rank, const MemoryUse& use) {
  constexpr double least_idle_share = 0.1;
  if (!use.out_of_memory) return std::nullopt;
  const auto& [count, request, level, holdings] = *use.out_of_memory;
  const std::int64_t reserved_bytes = level.reserved_bytes.value_or(0);
  const std::int64_t idle_bytes = reserved_bytes - level.total_bytes;
  if (idle_bytes < request.bytes || share_of(idle_bytes, reserved_bytes) < least_idle_share)
    return std::nullopt;
  Finding finding = describe(rank, use, reserved_bytes);
  finding.title = "The job ran out of memory that the allocator held in pieces";
  finding.summary =
      fmt::format("A request for {} failed on {}, although {} of the {} reserved was free.",
                  format_bytes(request.bytes), device_name(use), format_bytes(idle_bytes),
                  format_bytes(reserved_bytes));
  finding.location = location_of(request);
  finding.saving_bytes = idle_bytes;
  finding.stops_the_job = true;
  return finding;
}

Verdict judge_device(const Subject& subject, const MemoryUse& use) {
  if (!use.peak_reserved_bytes) {
    // An allocator of host memory that tells of no cache has none.
    if (is_host_label(use.device)) return Clean{};
    if (use.device.empty() && subject.rank.events.facts.framework == trace::Framework::pytorch) {
      return NotChecked{
          "the file does not say what was reserved; give the profile itself, or a memory snapshot"};
    }
    const trace::SourceFacts& facts = subject.rank.events.facts;
    return NotChecked{facts.framework == trace::Framework::pytorch &&
                              facts.tool == trace::Tool::profiler
                          ? "the trace does not say what was reserved; PyTorch 1.10 or later does"
                          : "the trace does not say what the allocator reserved"};
  }
  if (auto finding = explain_failure(subject.rank, use)) return Diagnosis{*std::move(finding)};
  const Thresholds& thresholds = subject.thresholds;
  const std::int64_t reserved_bytes = lasting_reserve(use);
  const std::int64_t idle_bytes = reserved_bytes - use.peak.total_bytes;
  const bool is_much = idle_bytes > 0 &&
                       static_cast<double>(idle_bytes) >= thresholds[least_bytes] &&
                       share_of(idle_bytes, reserved_bytes) >= thresholds[least_share] &&
                       (!use.capacity_bytes || share_of(idle_bytes, *use.capacity_bytes) >=
                                                   thresholds[least_device_share]);
  if (!is_much) return Clean{};
  return Diagnosis{describe(subject.rank, use, reserved_bytes)};
}

Verdict check(const Subject& subject) { return judge_each_device(subject, judge_device); }

}  // namespace

Rule memory_fragmentation_rule() {
  return {.name = "memory-fragmentation",
          .needs = {Need::detail, Need::memory},
          .thresholds = {least_bytes, least_share, least_device_share},
          .check = check,
          .points_at = PointsAt::memory};
}

}  // namespace stepscope::analyzer
