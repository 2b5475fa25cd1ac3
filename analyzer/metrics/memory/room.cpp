#include "analyzer/metrics/memory/room.h"

#include "analyzer/metrics/host/machine.h"
#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

// A GPU also holds its context and libraries, and an allocator never fills its segments.
constexpr std::int64_t context_bytes = 512 << 20;
constexpr double fillable_share = 0.95;

// The C library maps a block of this size by itself, and gives it back when it is freed. Smaller
// ones come from a heap that has gaps and seldom shrinks.
constexpr double least_mapped_bytes = 32 << 20;
constexpr double heap_per_byte = 2;

std::optional<std::int64_t> usable_on_host(const LinkedRank& rank, const MemoryUse& use) {
  const Machine machine{rank};
  const MachineSeries* limit = machine.find(MachineCounter::memory_limit);
  const MachineSeries* resident = machine.find(MachineCounter::peak_resident_memory);
  if (limit == nullptr || resident == nullptr) return std::nullopt;
  const double besides =
      resident->readings.back().value - static_cast<double>(use.peak.total_bytes);
  return whole(limit->at(use.peak.time_ns) - std::max(besides, 0.0));
}

// What the tensors that grow with the batch take of a process's memory.
double resident_bytes(const MemoryStep& step, double factor) {
  const auto peak_of = [&](bool is_mapped) {
    return factor * std::ranges::max(step.levels([&](const Tensor& each) {
             return each.is_per_sample && (factor * each.bytes >= least_mapped_bytes) == is_mapped;
           }));
  };
  return peak_of(true) + heap_per_byte * peak_of(false);
}

}  // namespace

std::optional<std::int64_t> usable_bytes(const LinkedRank& rank, const MemoryUse& use) {
  std::optional<std::int64_t> usable;
  if (is_host_label(use.device)) {
    usable = usable_on_host(rank, use);
  } else if (use.capacity_bytes) {
    usable = whole(fillable_share * static_cast<double>(*use.capacity_bytes - context_bytes));
  }
  // A failure below that shows that others have a part of the device, or that a limit is lower.
  if (const auto& failure = use.out_of_memory;
      failure && usable.value_or(0) > failure->level.total_bytes + failure->request.bytes)
    usable.reset();
  if (!usable && !use.out_of_memory) return std::nullopt;
  return std::max(usable.value_or(0), use.peak.total_bytes);
}

std::optional<double> largest_batch_factor(const MemoryUse& use, const MemoryStep& step) {
  const auto usable = static_cast<double>(use.usable_bytes.value_or(0));
  const std::optional<double> factor = step.batch_factor(usable);
  if (!step.is_on_host || use.out_of_memory || factor <= 1) return factor;
  const double limit = resident_bytes(step, 1) + fillable_share * (usable - step.peak());
  double fits = 1;
  double too_large = *factor;
  while (too_large > 1.005 * fits) {
    const double middle = std::sqrt(fits * too_large);
    (resident_bytes(step, middle) <= limit ? fits : too_large) = middle;
  }
  return fits;
}

}  // namespace stepscope::analyzer
