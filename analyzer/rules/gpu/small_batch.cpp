// A GPU that has room for a far larger batch, and time for it too.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/gpu/models.h"

namespace stepscope::analyzer {
namespace {

// Of the GPU's time, and of its memory.
constexpr Threshold most_share{"small-batch-share", 0.5};
// Of the idle time. The rest is spent on what a larger batch does not spread, such as loading.
constexpr double least_fixed_share = 0.75;

Finding describe(const MemoryUse& use, double busy) {
  const double factor = std::min(*use.batch_factor, 1 / busy);
  Finding finding{
      .title = "The batch is too small to fill the GPU",
      .summary = fmt::format("The GPU works for {} of a step, and the peak takes {} of its memory.",
                             format_share(busy),
                             format_share(share_of(use.peak.total_bytes, *use.capacity_bytes))),
      .fix =
          use.largest_batch
              ? fmt::format(
                    "If training allows, raise the batch from {} to about {:.0f}; up to {} fits.",
                    *use.batch, std::floor(factor * static_cast<double>(*use.batch)),
                    *use.largest_batch)
              : fmt::format("If training allows, make the batch about {:.1f} times as large; up to "
                            "{:.1f} times fits.",
                            factor, *use.batch_factor),
      .assumption =
          "Assumes that the host's work does not grow with the batch, and that the GPU's grows in "
          "proportion.",
      .evidence = {
          {"device", use.device}, {"busy_share", busy}, {"batch_factor", *use.batch_factor}}};
  finding.fix += fmt::format(" A step gets no shorter, but each sample takes up to {} less time.",
                             format_share(1 - 1 / factor));
  if (use.largest_batch) finding.evidence.emplace_back("largest_batch", *use.largest_batch);
  return finding;
}

Verdict check(const Subject& subject) {
  const ByPart<std::int64_t>& parts = subject.figures.parts.steady_ns;
  std::int64_t all_ns = 0;
  for (const std::int64_t ns : parts) all_ns += ns;
  const std::int64_t busy_ns =
      parts[Part::compute] + parts[Part::communication] + parts[Part::copy] + parts[Part::untraced];
  // Long stretches of Python are a cause of their own, and usually grow with the batch.
  const std::int64_t fixed_ns =
      parts[Part::launch] + parts[Part::host_sync] + parts[Part::other_host];
  const double busy = share_of(busy_ns, all_ns);
  const double most = subject.thresholds[most_share];
  if (busy_ns == 0 || busy >= most || share_of(fixed_ns, all_ns - busy_ns) < least_fixed_share)
    return Clean{};

  const auto use = std::ranges::find_if(subject.figures.memory, [](const MemoryUse& each) {
    return each.capacity_bytes && !is_host_label(each.device);
  });
  if (use == subject.figures.memory.end())
    return NotChecked{
        "the trace does not tell how full the GPU's memory is; record its memory too"};
  if (use->out_of_memory || share_of(use->peak.total_bytes, *use->capacity_bytes) >= most ||
      use->batch_factor.value_or(0) < 1.5)
    return Clean{};
  return Diagnosis{describe(*use, busy)};
}

}  // namespace

Rule small_batch_rule() {
  return {.name = "small-batch",
          .needs = {Need::detail, Need::gpu_work, Need::gpu_idle_time},
          .thresholds = {most_share},
          .check = check,
          .points_at = PointsAt::memory};
}

}  // namespace stepscope::analyzer
