#include <algorithm>
#include <map>
#include <utility>

#include "analyzer/link/steps/named_ranges.h"
#include "analyzer/metrics/memory/cures.h"
#include "analyzer/metrics/memory/memory_holders.h"
#include "analyzer/metrics/memory/memory_periods.h"
#include "analyzer/metrics/metrics.h"
#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

constexpr std::int64_t curve_buckets = 800;

// Keeps the peaks, and the lowest, highest and last level of each stretch of time.
class Summary {
 public:
  Summary(MemoryUse& use, Interval time)
      : use_{use}, start_ns_{time.start_ns}, bucket_ns_{time.duration_ns() / curve_buckets + 1} {}

  void add(const MemorySample& level) {
    if (count_ == 0 || level.total_bytes > use_.peak.total_bytes) use_.peak = level;
    use_.peak_reserved_bytes = std::max(use_.peak_reserved_bytes, level.reserved_bytes);
    for (std::size_t category = 0; category < level.bytes.size(); ++category) {
      use_.peak_by_category[category] =
          std::max(use_.peak_by_category[category], level.bytes[category]);
    }

    const Numbered sample{count_++, level};
    if (const std::int64_t bucket = (level.time_ns - start_ns_) / bucket_ns_; bucket != bucket_) {
      close_bucket();
      bucket_ = bucket;
      lowest_ = highest_ = sample;
    }
    if (level.total_bytes < lowest_.second.total_bytes) lowest_ = sample;
    if (level.total_bytes > highest_.second.total_bytes) highest_ = sample;
    last_ = sample;
  }

  void close_bucket() {
    if (!bucket_) return;
    for (const auto& [number, level] : std::map{lowest_, highest_, last_})
      use_.curve.push_back(level);
  }

 private:
  using Numbered = std::pair<std::int64_t, MemorySample>;

  MemoryUse& use_;
  std::int64_t start_ns_;
  std::int64_t bucket_ns_;
  std::int64_t count_ = 0;
  std::optional<std::int64_t> bucket_;
  Numbered lowest_;
  Numbered highest_;
  Numbered last_;
};

void note_failure(const LinkedRank& rank, const DeviceSet& device, const MemorySample& level,
                  MemoryUse& use) {
  if (level.events == 0) return;
  const trace::MemoryEvent& event = rank.events.memory[level.events - 1];
  if (event.action != trace::MemoryAction::out_of_memory || !device.contains(event.device) ||
      (use.out_of_memory && use.out_of_memory->level.events == level.events)) {
    return;
  }
  const bool has_place = rank.catalog[event.owner].file != trace::TextId{};
  Holding request = describe(rank, {.op = event.owner,
                                    .place = has_place ? event.owner : trace::SiteId{},
                                    .declared_module = event.module});
  request.bytes = event.bytes;
  request.blocks = 1;
  use.out_of_memory = {use.out_of_memory ? use.out_of_memory->count + 1 : 1, request, level};
}

void note_end(const LinkedRank& rank, const MemorySample& level, MemoryUse& use) {
  if (level.events == 0) return;
  const trace::SourceId source = rank.catalog.source_of(rank.events.memory[level.events - 1]);
  if (!rank.catalog.sources[source].finished) use.at_end = {.level = level};
}

// Returns the highest level at a time with detail, which is empty if there is none.
MemorySample summarize(const LinkedRank& rank, const DeviceSet& device, MemoryUse& use) {
  const Coverage covered =
      Coverage{std::vector{
          Interval{rank.window.start_ns, std::min(rank.window.end_ns, end_of_time_ns)}}} -
      outside_ranges(rank);
  if (covered.parts().empty()) return {};
  const Interval time{
      std::max(covered.parts().front().start_ns, rank.events.memory.front().time_ns),
      std::min(covered.parts().back().end_ns, rank.events.memory.back().time_ns)};
  Summary summary{use, {time.start_ns, std::max(time.start_ns, time.end_ns)}};
  // Each covered stretch opens with the level that the time before it has left.
  std::span<const Interval> unopened = covered.parts();
  std::optional<MemorySample> latest;
  const auto open_until = [&](std::int64_t time_ns) {
    for (; !unopened.empty() && unopened.front().start_ns <= time_ns;
         unopened = unopened.subspan(1)) {
      if (!latest) continue;
      latest->time_ns = unopened.front().start_ns;
      summary.add(*latest);
    }
  };
  PeriodLevels periods{rank, device};
  MemorySample detailed_peak;
  replay_memory(rank, device, [&](const MemorySample& level) {
    periods.add(level);
    open_until(level.time_ns);
    if (covered.contains(level.time_ns)) {
      summary.add(level);
      if (level.total_bytes > detailed_peak.total_bytes && !rank.undetailed.contains(level.time_ns))
        detailed_peak = level;
    }
    // A failure between two ranges has still ended the job.
    if (rank.window.contains(level.time_ns)) note_failure(rank, device, level, use);
    note_end(rank, level, use);
    if (!unopened.empty()) latest = level;
  });
  open_until(end_of_time_ns);
  summary.close_bucket();
  use.periods = std::move(periods).finish();
  return detailed_peak;
}

// A loop that keeps each loss has its peak in the last step, by a few bytes. If that has no detail,
// a step that has, and is as good as equally full, tells far more of what the peak holds.
void explain_peak(const LinkedRank& rank, const DeviceSet& device,
                  const MemorySample& detailed_peak, MemoryUse& use) {
  const std::int64_t rest = use.peak.total_bytes - detailed_peak.total_bytes;
  if (!rank.undetailed.contains(use.peak.time_ns) || rest >= use.peak.total_bytes / 100) {
    use.at_peak = holdings_at(rank, device, use.peak);
    return;
  }
  use.at_peak = holdings_at(rank, device, detailed_peak);
  use.at_peak.unseen_bytes += rest;
  if (!use.has_inferred_categories) return;
  constexpr auto unknown = static_cast<std::size_t>(trace::Category::unknown);
  use.peak.bytes = detailed_peak.bytes;
  use.peak.bytes[unknown] += rest;
  use.peak_by_category[unknown] = std::max(use.peak_by_category[unknown], use.peak.bytes[unknown]);
}

std::optional<std::int64_t> growth_per_step(const MemoryUse& use) {
  const std::span<const MemoryPeriod> periods = steady_periods(use);
  if (periods.size() < 2) return std::nullopt;
  std::vector<std::int64_t> levels;
  for (const MemoryPeriod& period : periods) levels.push_back(period.end.total_bytes);
  return typical_growth(periods, levels);
}

// With what the catalog and the links say of each.
std::map<std::string, MemoryUse> find_devices(const LinkedRank& rank) {
  std::map<trace::DeviceId, bool> is_inferred;
  for (std::size_t at = 0; at < rank.events.memory.size(); ++at) {
    const BlockIndex block = rank.allocations.block_of_event[at];
    is_inferred[rank.events.memory[at].device] |=
        block != no_block && rank.allocations.blocks[block].is_inferred;
  }
  std::map<std::string, MemoryUse> uses;
  for (const auto& [id, inferred_here] : is_inferred) {
    const trace::Device& device = rank.catalog.devices[id];
    const trace::Provenance provenance = rank.catalog.sources[device.source].categories;
    MemoryUse& use = uses[device.label()];
    use.device = device.label();
    use.has_categories |= inferred_here || provenance != trace::Provenance::none;
    use.has_inferred_categories |= inferred_here || provenance == trace::Provenance::inferred;
    use.is_model_state_known |=
        !inferred_here && rank.catalog.sources[device.source].facts.tool == trace::Tool::recorder;
    if (device.memory_bytes > 0) use.capacity_bytes = device.memory_bytes;
  }
  return uses;
}

}  // namespace

std::vector<MemoryUse> memory_use(const LinkedRank& rank) {
  std::vector<MemoryUse> uses;
  for (auto& [label, use] : find_devices(rank)) {
    const DeviceSet device{rank, label};
    const MemorySample detailed_peak = summarize(rank, device, use);
    if (use.curve.empty()) continue;
    explain_peak(rank, device, detailed_peak, use);
    if (auto& failure = use.out_of_memory)
      failure->holdings = holdings_at(rank, device, failure->level);
    if (auto& end = use.at_end) end->holdings = holdings_at(rank, device, end->level);
    use.growth_bytes_per_step = growth_per_step(use);
    uses.push_back(std::move(use));
  }
  std::ranges::stable_sort(uses, std::ranges::greater{},
                           [](const MemoryUse& use) { return use.peak.total_bytes; });
  for (MemoryUse& use : uses) {
    // Beside a GPU, the host's tensors are only batches and the like.
    const bool is_aside = is_host_label(use.device) && (rank.has_gpu_work() || uses.size() > 1);
    if (!is_aside || use.out_of_memory) advise_on_memory(rank, use);
  }
  return uses;
}

}  // namespace stepscope::analyzer
