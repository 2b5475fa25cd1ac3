// FP32 matmuls and convolutions on a GPU whose tensor cores could run them as TF32.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/gpu_model.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/tensor_cores.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/steps/named_ranges.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using trace::Precision;
using trace::Role;

// Of kernel time.
constexpr Threshold least_share{"fp32-matmul-share", 0.02};

struct KernelTimes {
  std::int64_t fp32_ns = 0;
  std::int64_t tf32_ns = 0;

  // If others of the kind ran as TF32, it is allowed already, and the library chose not to use it.
  bool is_forbidden() const { return fp32_ns > 0 && tf32_ns == 0; }
  bool is_passed_over() const { return fp32_ns > 0 && tf32_ns > 0; }
};

bool is_product(const trace::Site& kernel) {
  return kernel.role == Role::matmul || kernel.role == Role::convolution;
}

struct Tally {
  Places places;
  std::int64_t kernel_ns = 0;
  std::int64_t fp32_count = 0;
  KernelTimes matmul;
  KernelTimes convolution;
  std::int64_t on_unknown_gpu_ns = 0;
  std::map<trace::SiteId, std::int64_t> ns_by_kernel;
  std::optional<trace::DeviceId> device;

  std::int64_t fp32_ns() const { return matmul.fp32_ns + convolution.fp32_ns; }
};

Tally count_kernels(const LinkedRank& rank, const std::map<trace::DeviceId, GpuModel>& gpus) {
  Tally tally{.places = Places{rank}};
  const Coverage outside = outside_ranges(rank);
  for (const GpuIndex index : rank.work_issued_in(rank.window)) {
    if (outside.contains(rank.launches[index].issued_ns)) continue;
    const trace::GpuEvent& kernel = rank.events.gpu[index];
    const trace::Site& site = rank.site(kernel);
    if (site.kind != trace::Kind::kernel || !rank.is_selected(index)) continue;

    tally.kernel_ns += kernel.duration_ns;
    if (hides_its_precision(gpus, kernel, site)) tally.on_unknown_gpu_ns += kernel.duration_ns;

    if (!is_product(site)) continue;
    KernelTimes& times = site.role == Role::matmul ? tally.matmul : tally.convolution;
    if (site.precision == Precision::tf32) times.tf32_ns += kernel.duration_ns;
    if (site.precision != Precision::fp32 || !gpus.contains(kernel.device)) continue;
    const std::optional<bool> has_tf32 = gpus.at(kernel.device).has_tf32;
    if (!has_tf32.has_value()) tally.on_unknown_gpu_ns += kernel.duration_ns;
    if (!has_tf32.value_or(false)) continue;

    ++tally.fp32_count;
    tally.device = kernel.device;
    times.fp32_ns += kernel.duration_ns;
    tally.ns_by_kernel[kernel.site] += kernel.duration_ns;
    tally.places.add(issuer_of(rank, index), kernel.duration_ns);
  }
  return tally;
}

std::string advise(const Tally& tally, const LinkedRank& rank) {
  constexpr std::string_view engine = "Allow TF32: set_matmul_precision(MatmulPrecision::tf32).";
  constexpr Wording for_matmuls{
      .pytorch = R"(Allow TF32: torch.set_float32_matmul_precision("high").)",
      .engine = engine,
      .neutral = "Allow TF32 for matmuls."};
  constexpr Wording for_convolutions{
      .pytorch = "Allow TF32 in cuDNN: torch.backends.cudnn.allow_tf32 = True.",
      .engine = engine,
      .neutral = "Allow TF32 for convolutions."};
  std::vector<std::string> fixes;
  if (tally.matmul.is_forbidden()) fixes.push_back(for_matmuls.for_trace(rank));
  if (tally.convolution.is_forbidden()) fixes.push_back(for_convolutions.for_trace(rank));
  if (fixes.size() == 2 && fixes[0] == fixes[1]) fixes.pop_back();
  if (tally.matmul.is_passed_over()) {
    fixes.emplace_back(
        "Other matmuls use TF32: allow it for these too, and make their sizes multiples of 8.");
  }
  if (tally.convolution.is_passed_over()) {
    fixes.emplace_back(
        "Other convolutions use TF32: give these the channels-last layout and channels in "
        "multiples of 4.");
  }
  return fmt::format("{}", fmt::join(fixes, " "));
}

std::string_view subject_of(const Tally& tally) {
  if (tally.convolution.fp32_ns == 0) return "matmuls";
  return tally.matmul.fp32_ns == 0 ? "convolutions" : "matmuls and convolutions";
}

Finding describe(const Tally& tally, const LinkedRank& rank) {
  const trace::Device& gpu = rank.catalog.devices[*tally.device];
  const double share = share_of(tally.fp32_ns(), tally.kernel_ns);
  const std::string kernel{rank.catalog.name(costliest_of(tally.ns_by_kernel))};
  return {
      .title = fmt::format("FP32 {} run without tensor cores", subject_of(tally)),
      .summary = fmt::format("They take {} in all ({}), {} of kernel time, most of it in {}",
                             format_duration(tally.fp32_ns()),
                             format_count(tally.fp32_count, "kernel"), format_share(share), kernel),
      .location = tally.places.costliest(),
      .fix = advise(tally, rank),
      .evidence = {{"device", gpu.name.empty() ? gpu.label() : gpu.name},
                   {"kernels", tally.fp32_count},
                   {"share_of_kernel_time", share},
                   {"matmul_ns", tally.matmul.fp32_ns},
                   {"convolution_ns", tally.convolution.fp32_ns},
                   {"costliest_kernel", kernel}},
      .observed_ns = tally.fp32_ns(),
  };
}

Diagnosis diagnose(const Tally& tally, const LinkedRank& rank) {
  Diagnosis diagnosis{describe(tally, rank)};
  if (const std::optional<GpuPeaks> peaks = likely_peaks(rank, *tally.device)) {
    PrecisionChange change = with_precision(rank, *peaks, Precision::tf32, [&](const auto& kernel) {
      return is_product(rank.site(kernel)) && rank.site(kernel).precision == Precision::fp32;
    });
    diagnosis.finding.assumption = change.describe("TF32") + '.';
    diagnosis.finding.doubt = change.doubt();
    diagnosis.fix = std::move(change.edit);
  }
  return diagnosis;
}

bool may_have_tf32(const LinkedRank& rank) {
  const auto gpus = gpu_models(rank.catalog, rank.events);
  const auto may_have = [](const auto& gpu) { return gpu.second.has_tf32.value_or(true); };
  return gpus.empty() || std::ranges::any_of(gpus, may_have);
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const Thresholds& thresholds = subject.thresholds;
  const Tally tally = count_kernels(rank, gpu_models(rank.catalog, rank.events));
  const auto matters = [&](std::int64_t ns) {
    return ns > 0 && share_of(ns, tally.kernel_ns) >= thresholds[least_share];
  };
  if (matters(tally.fp32_ns())) {
    return diagnose(tally, rank)
        .at(tally.places.weighed(share_of(tally.fp32_ns(), tally.kernel_ns),
                                 thresholds[least_share]));
  }
  if (matters(tally.fp32_ns() + tally.on_unknown_gpu_ns))
    return NotChecked{unknown_gpu_remedy(rank)};
  return Clean{};
}

}  // namespace

Rule fp32_matmul_rule() {
  return {.name = "fp32-matmul",
          .needs = {Need::detail, Need::kernels},
          .thresholds = {least_share},
          .applies = may_have_tf32,
          .check = check,
          .lever = Lever::precision};
}

}  // namespace stepscope::analyzer
