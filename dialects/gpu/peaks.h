// What GPUs can do at most, by their makers' data sheets.
#pragma once

#include <optional>

#include "dialects/gpu/models.h"
#include "trace/model/catalog.h"

namespace stepscope::inline dialects {

struct GpuPeaks {
  // For matrix products, without sparsity. Empty if the GPU has no unit for that precision.
  std::optional<double> flops_per_s(trace::Precision precision) const;
  // What the libraries reach of that in a large, well-shaped product.
  std::optional<double> usual_flops_per_s(trace::Precision precision) const;
  double bytes_per_s() const { return gigabytes_per_s * 1e9; }

  double gigabytes_per_s;
  // In TFLOP/s, or 0. Those of 16 bits and fewer accumulate in 32.
  double fp64, fp32, tf32, fp16, bf16, fp8, int8;
  bool is_estimate = false;
};

// Empty for a model that is not in the table, and for a part of one.
std::optional<GpuPeaks> peaks_of(const trace::Device& device);
// For any other, from its architecture, its multiprocessors and its clock. Where the trace lacks
// the last two, those of a usual model stand in. Empty for a GPU without tensor cores.
std::optional<GpuPeaks> estimate_peaks(const trace::Device& device, const GpuModel& model);

// What copies from pinned memory reach over 16 lanes of PCIe 3 and 4. Capability 8.0 brought
// PCIe 4.
inline double pinned_bytes_per_ns(const trace::Device& gpu) {
  return gpu.capability >= 80 ? 24 : 12;
}

}  // namespace stepscope::inline dialects
