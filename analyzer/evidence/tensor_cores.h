// What matrix kernels would take if they made better use of tensor cores.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "analyzer/link/operator_costs.h"
#include "analyzer/replay/edit.h"
#include "analyzer/report.h"
#include "dialects/gpu/peaks.h"

namespace stepscope::analyzer {

// The share of its peak that memory reaches in a large kernel.
constexpr double memory_efficiency = 0.8;
// What starting and draining a kernel takes, in any precision.
constexpr std::int64_t kernel_overhead_ns = 5'000;

// From the table of models, or else estimated. Empty if not even the capability is known.
std::optional<GpuPeaks> likely_peaks(const LinkedRank& rank, trace::DeviceId gpu);

struct PrecisionChange {
  // For Finding::assumption: "Assumes that they run 4.8x as fast in TF32", and on what grounds.
  std::string describe(std::string_view target) const;
  std::optional<Doubt> doubt() const;

  Edit edit;
  double speedup = 1;  // Of the chosen kernels together.
  bool has_flops = false;
  bool is_gpu_estimated = false;
};

// The chosen kernels, which have f32 factors, run in the target precision. Each reaches the rate
// that is usual for that, less as much as it falls short of the usual rate now, until its
// operator's bytes take all the bandwidth.
PrecisionChange with_precision(const LinkedRank& rank, const GpuPeaks& peaks,
                               trace::Precision target,
                               const std::function<bool(const trace::GpuEvent&)>& is_chosen);

}  // namespace stepscope::analyzer
