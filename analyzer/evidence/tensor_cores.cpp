#include "analyzer/evidence/tensor_cores.h"

#include <fmt/format.h>

#include <algorithm>

#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

using trace::Precision;

// Without shapes there is no telling where memory would become the limit.
constexpr double most_speedup_without_shapes = 6;
// Many of a network's convolutions have few channels, and the layout must be converted for all.
constexpr double most_speedup_of_convolutions = 3;

// `achieved` is in FLOP/s, or 0.
double speedup(const GpuPeaks& peaks, const trace::Site& kernel, Precision target,
               double achieved) {
  const std::optional<double> before = peaks.usual_flops_per_s(kernel.precision);
  const std::optional<double> after = peaks.usual_flops_per_s(target);
  if (!before || !after) return 1;
  // A rate above an estimated peak shows only that the estimate is low, in every precision.
  if (peaks.is_estimate) achieved = std::min(achieved, *peaks.flops_per_s(kernel.precision));
  double gain = *after / std::max(*before, achieved);
  if (achieved <= 0) gain = std::min(gain, most_speedup_without_shapes);
  if (kernel.role == trace::Role::convolution) gain = std::min(gain, most_speedup_of_convolutions);
  return std::max(gain, 1.0);
}

}  // namespace

std::optional<GpuPeaks> likely_peaks(const LinkedRank& rank, trace::DeviceId gpu) {
  const trace::Device& device = rank.catalog.devices[gpu];
  if (const std::optional<GpuPeaks> known = peaks_of(device)) return known;
  const auto models = gpu_models(rank.catalog, rank.events);
  return models.contains(gpu) ? estimate_peaks(device, models.at(gpu)) : std::nullopt;
}

std::string PrecisionChange::describe(std::string_view target) const {
  return fmt::format(
      "Assumes that they run {:.1f}x as fast in {}, by {} and by {}", speedup, target,
      has_flops ? "the rate that they reach now" : "the rate that is usual now",
      is_gpu_estimated ? "peaks that are estimated from the GPU's capability" : "this GPU's peaks");
}

std::optional<Doubt> PrecisionChange::doubt() const {
  if (speedup <= 1 || (has_flops && !is_gpu_estimated)) return std::nullopt;
  const auto saved = [](double gain) { return 1 - 1 / std::max(gain, 1.0); };
  return Doubt{saved(speedup / 1.5) / saved(speedup), saved(speedup * 1.5) / saved(speedup)};
}

PrecisionChange with_precision(const LinkedRank& rank, const GpuPeaks& peaks, Precision target,
                               const std::function<bool(const trace::GpuEvent&)>& is_chosen) {
  const double bytes_kept = target == Precision::tf32 ? 1 : 0.5;
  PrecisionChange change{.is_gpu_estimated = peaks.is_estimate};
  double before_ns = 0;
  double after_ns = 0;
  double with_flops_ns = 0;
  for (const GpuCall& call : GpuCalls{rank}) {
    const trace::Arguments& cost =
        rank.catalog[call.op == no_span ? trace::ArgumentsId{}
                                        : rank.events.spans[call.op].arguments];
    for (const GpuIndex at : call.work) {
      const trace::GpuEvent& kernel = rank.events.gpu[at];
      if (kernel.duration_ns <= kernel_overhead_ns || !is_chosen(kernel)) continue;
      const auto per_second = [&](std::int64_t amount) {
        return std::max(static_cast<double>(amount), 0.0) * 1e9 / static_cast<double>(call.gpu_ns);
      };
      const auto ns = static_cast<double>(kernel.duration_ns);
      const double gain = speedup(peaks, rank.site(kernel), target, per_second(cost.flops));
      const double by_memory =
          per_second(cost.bytes) * bytes_kept / (memory_efficiency * peaks.bytes_per_s());
      const double overhead = kernel_overhead_ns / ns;
      const double keeps = std::min(std::max(overhead + (1 - overhead) / gain, by_memory), 1.0);
      change.edit.scale_gpu(at, keeps);
      before_ns += ns;
      after_ns += ns * keeps;
      if (cost.flops > 0) with_flops_ns += ns;
    }
  }
  if (after_ns > 0) change.speedup = before_ns / after_ns;
  change.has_flops = 2 * with_flops_ns > before_ns;
  return change;
}

}  // namespace stepscope::analyzer
