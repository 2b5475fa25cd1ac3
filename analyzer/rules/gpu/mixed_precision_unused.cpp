// Matmuls and convolutions with 32-bit factors, on a device that is faster with 16.
#include <fmt/format.h>

#include "analyzer/evidence/attention.h"
#include "analyzer/evidence/gpu_evidence.h"
#include "analyzer/evidence/gpu_model.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/tensor_cores.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/host/process.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/arguments.h"
#include "dialects/pytorch/pauses.h"
#include "dialects/pytorch/settings.h"

namespace stepscope::analyzer {
namespace {

using trace::Precision;
using trace::Role;

// Of kernel time.
constexpr Threshold least_share{"mixed-precision-share", 0.2};

constexpr const char* title = "Matmuls and convolutions do not use mixed precision";

// What the work around the products keeps of its time, casts included. Between convolutions nearly
// all tensors have half the bytes. Between matmuls the norms and the residual sums stay in 32 bits.
constexpr double around_convolutions_keeps = 0.6;
constexpr double around_matmuls_keeps = 0.85;
constexpr double fused_attention_keeps = 0.3;

// On a CPU, the casts and the calls eat up what smaller products would gain. And a job with less
// arithmetic in a step is too small to be worth the loss of precision.
constexpr std::int64_t least_cpu_product_flops = 100'000'000;
constexpr double least_cpu_step_flops = 10e9;
// A convolution is faster to begin with, and gains less.
constexpr double convolution_flops_count = 1.0 / 3;
// Casting the factors and their gradients, for each byte that the product reads and writes.
constexpr double cpu_cast_ns_per_byte = 0.03;

bool is_wide_product(const trace::Site& site) {
  return (site.role == Role::matmul || site.role == Role::convolution) &&
         (site.precision == Precision::fp32 || site.precision == Precision::tf32);
}

struct Tally {
  Places places;
  std::int64_t kernel_ns = 0;
  std::int64_t wide_ns = 0;
  std::int64_t tf32_ns = 0;         // A part of the above.
  std::int64_t convolution_ns = 0;  // Another part.
  std::int64_t narrow_ns = 0;
  std::int64_t on_unknown_gpu_ns = 0;
  trace::DeviceId device{};
};

void count_kernel(const LinkedRank& rank, const std::map<trace::DeviceId, GpuModel>& gpus,
                  GpuIndex at, Tally& tally) {
  const trace::GpuEvent& kernel = rank.events.gpu[at];
  const trace::Site& site = rank.site(kernel);
  if (site.kind != trace::Kind::kernel) return;
  tally.kernel_ns += kernel.duration_ns;
  if (hides_its_precision(gpus, kernel, site)) tally.on_unknown_gpu_ns += kernel.duration_ns;
  if (site.precision >= Precision::fp16) tally.narrow_ns += kernel.duration_ns;
  if (!is_wide_product(site) || !gpus.contains(kernel.device)) return;

  const std::optional<bool> has_cores = gpus.at(kernel.device).has_tensor_cores;
  if (!has_cores.has_value()) tally.on_unknown_gpu_ns += kernel.duration_ns;
  if (!has_cores.value_or(false)) return;
  tally.device = kernel.device;
  tally.wide_ns += kernel.duration_ns;
  if (site.precision == Precision::tf32) tally.tf32_ns += kernel.duration_ns;
  if (site.role == Role::convolution) tally.convolution_ns += kernel.duration_ns;
  tally.places.add(issuer_of(rank, at), kernel.duration_ns);
}

Tally count_kernels(const LinkedRank& rank, const std::map<trace::DeviceId, GpuModel>& gpus) {
  Tally tally{.places = Places{rank}};
  for (const Interval& time : rank.steady.parts()) {
    for (const GpuIndex at : rank.work_issued_in(time)) count_kernel(rank, gpus, at, tally);
  }
  return tally;
}

// A trainer runs the forward pass itself, and has an option for this.
std::optional<std::string> trainers_option(const LinkedRank& rank, bool has_bf16) {
  for (const Frame& frame : rank.stacks.frames) {
    const pytorch::Trainer trainer = pytorch::trainer_behind(frame.file);
    if (trainer == pytorch::Trainer::transformers)
      return fmt::format("Set {}=True in the TrainingArguments.", has_bf16 ? "bf16" : "fp16");
    if (trainer == pytorch::Trainer::lightning)
      return fmt::format(R"(Pass precision="{}-mixed" to the Trainer.)", has_bf16 ? "bf16" : "16");
  }
  return std::nullopt;
}

std::string advise(const LinkedRank& rank, bool has_bf16) {
  constexpr Wording bf16{
      .pytorch = R"(Run the forward pass under torch.autocast("cuda", dtype=torch.bfloat16).)",
      .engine = "Run the forward pass under `Autocast autocast{DType::bf16};`.",
      .neutral = "Run matmuls and convolutions in BF16."};
  constexpr Wording fp16{
      .pytorch = R"(Run the forward pass under torch.autocast("cuda", dtype=torch.float16), )"
                 "with a torch.amp.GradScaler.",
      .engine = "Run the forward pass under `Autocast autocast{DType::f16};`, with a GradScaler.",
      .neutral = "Run matmuls and convolutions in FP16, and scale the loss."};
  return trainers_option(rank, has_bf16).value_or((has_bf16 ? bf16 : fp16).for_trace(rank));
}

void narrow_other_work(const DeviceWork& work, bool is_convolutional, Edit& edit) {
  for (const Task& task : work.tasks) {
    const bool moves_activations = is_fusable(task.kind) || task.kind == WorkKind::pooling ||
                                   task.kind == WorkKind::layout_conversion ||
                                   (is_convolutional && task.kind == WorkKind::normalization);
    if (task.ns <= kernel_overhead_ns || work.phase(task) == Phase::optimizer) continue;
    if (task.kind == WorkKind::fused_attention && work.is_on_gpu)
      work.scale(task, fused_attention_keeps, edit);
    if (moves_activations)
      work.scale(task, is_convolutional ? around_convolutions_keeps : around_matmuls_keeps, edit);
  }
}

Diagnosis diagnose(const Tally& tally, const LinkedRank& rank, const GpuModel& model) {
  const trace::Device& gpu = rank.catalog.devices[tally.device];
  const double share = share_of(tally.wide_ns, tally.kernel_ns);
  Diagnosis diagnosis{{
      .title = title,
      .summary = fmt::format("Those with 32-bit factors take {}, {} of kernel time",
                             per_step(rank, tally.wide_ns, format_duration), format_share(share)),
      .location = tally.places.costliest(),
      .fix = advise(rank, model.has_bf16),
      .evidence = {{"device", gpu.name.empty() ? gpu.label() : gpu.name},
                   {"share_of_kernel_time", share},
                   {"fp32_ns", tally.wide_ns - tally.tf32_ns},
                   {"tf32_ns", tally.tf32_ns}},
      .observed_ns = tally.wide_ns,
  }};
  if (const std::optional<GpuPeaks> peaks = likely_peaks(rank, tally.device)) {
    PrecisionChange change = with_precision(rank, *peaks, Precision::fp16, [&](const auto& kernel) {
      return is_wide_product(rank.site(kernel));
    });
    // Beside products in 16 bits, the other tensors may be narrow already.
    const bool narrows_all = 10 * tally.narrow_ns < tally.wide_ns;
    if (narrows_all)
      narrow_other_work(DeviceWork{rank}, 2 * tally.convolution_ns > tally.wide_ns, change.edit);
    diagnosis.finding.assumption =
        change.describe("16 bits") +
        (narrows_all ? ", and that the kernels between them move fewer bytes." : ".");
    diagnosis.finding.doubt = change.doubt();
    diagnosis.fix = std::move(change.edit);
  }
  return diagnosis;
}

Verdict check_cpu(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const std::optional<pytorch::Bf16Gain> gain = pytorch::cpu_bf16_gain(loop_process(rank));
  if (gain && gain->matmul <= 1) return Clean{};
  const DeviceWork work{rank};
  const std::vector<bool> is_attention = attention_tasks(work);
  Places places{rank};
  Edit edit;
  std::int64_t wide_ns = 0;
  std::int64_t convolution_ns = 0;
  std::int64_t shapeless_ns = 0;
  double flops = 0;
  double saved_ns = 0;
  for (const Task& task : work.tasks) {
    if (task.kind != WorkKind::product && task.kind != WorkKind::convolution) continue;
    const trace::ArgumentsId arguments = work.arguments(task);
    const trace::Arguments& cost = rank.catalog[arguments];
    if (cost.flops == trace::absent) shapeless_ns += task.ns;
    if (cost.flops < least_cpu_product_flops || is_attention[&task - work.tasks.data()] ||
        input_precision(rank.catalog, arguments) != Precision::fp32) {
      continue;
    }
    wide_ns += task.ns;
    flops += static_cast<double>(cost.flops) *
             (task.kind == WorkKind::product ? 1 : convolution_flops_count);
    if (!gain) continue;
    const auto ns = static_cast<double>(std::max<std::int64_t>(task.ns, 1));
    // A convolution's input comes from another, and is narrow already.
    const double keeps =
        task.kind == WorkKind::convolution
            ? 1 / gain->convolution
            : 1 / gain->matmul + static_cast<double>(cost.bytes) * cpu_cast_ns_per_byte / ns;
    if (task.kind == WorkKind::convolution) convolution_ns += task.ns;
    work.scale(task, keeps, edit);
    places.add(task.op, task.ns);
    saved_ns += (1 - keeps) * ns;
  }
  const double least = subject.thresholds[least_share];
  const double share = work.share_of_steps(static_cast<double>(wide_ns));
  const bool is_large = flops >= least_cpu_step_flops * static_cast<double>(rank.periods.size());
  if (!gain && (is_large || work.share_of_steps(static_cast<double>(shapeless_ns)) >= least))
    return NotChecked{
        "the trace does not name the CPU's features; run the job under stepscope record"};
  if (!gain || !is_large || work.share_of_steps(saved_ns) < least) return Clean{};
  narrow_other_work(work, 2 * convolution_ns > wide_ns, edit);
  Finding finding{
      .title = title,
      .summary = fmt::format(
          "Large ones in float32 take {}, {} of the time, on a CPU with bf16 arithmetic",
          per_step(rank, wide_ns, format_duration), format_share(share)),
      .location = places.costliest(),
      .fix = trainers_option(rank, true)
                 .value_or(
                     R"(Run the forward pass under torch.autocast("cpu", dtype=torch.bfloat16).)"),
      .assumption = fmt::format("Assumes that matmuls then run {:.1f}x as fast and convolutions "
                                "{:.1f}x, less the casts.",
                                gain->matmul, gain->convolution),
      .evidence = {{"share_of_step", share}, {"fp32_ns", wide_ns}},
      .observed_ns = wide_ns,
      .doubt = gain->is_measured ? Doubt{0.75, 1.15} : Doubt{0.5, 1.2},
  };
  return Diagnosis{std::move(finding), std::move(edit)}.at(places.weighed(share, least));
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  if (!rank.has_gpu_work()) return check_cpu(subject);
  const auto gpus = gpu_models(rank.catalog, rank.events);
  const Tally tally = count_kernels(rank, gpus);
  const auto matters = [&](std::int64_t ns) {
    return ns > 0 && share_of(ns, tally.kernel_ns) >= subject.thresholds[least_share];
  };
  if (matters(tally.wide_ns)) {
    return diagnose(tally, rank, gpus.at(tally.device))
        .at(tally.places.weighed(share_of(tally.wide_ns, tally.kernel_ns),
                                 subject.thresholds[least_share]));
  }
  if (matters(tally.wide_ns + tally.on_unknown_gpu_ns)) return NotChecked{unknown_gpu_remedy(rank)};
  return Clean{};
}

}  // namespace

Rule mixed_precision_unused_rule() {
  return {.name = "mixed-precision-unused",
          .needs = DeviceWork::needs(),
          .thresholds = {least_share},
          .check = check,
          .lever = Lever::precision};
}

}  // namespace stepscope::analyzer
