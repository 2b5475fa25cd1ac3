// Arithmetic in 64 bits, which is seldom meant: NumPy's default type spreads through a model.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/evidence/device_work.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/tensor_cores.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

using trace::Precision;

// Of the step.
constexpr Threshold least_share{"float64-share", 0.1};

// Half the bytes, and twice the elements in a vector.
constexpr double usual_keeps = 0.5;
// oneDNN has no 64-bit convolution, so PyTorch unfolds the input and multiplies that.
constexpr double cpu_convolution_keeps = 0.14;
constexpr double cpu_transcendental_keeps = 0.25;
// GPUs that are not built for 64 bits have a 32nd or a 64th of their units for it.
constexpr double weak_gpu_keeps = 0.04;

bool is_matrix_kind(WorkKind kind) {
  return kind == WorkKind::product || kind == WorkKind::convolution;
}

class Savings {
 public:
  Savings(const DeviceWork& work, const Task& any) : work_{work} {
    if (work.is_on_gpu) peaks_ = likely_peaks(work.rank, work.rank.events.gpu[any.kernel].device);
  }

  // Tensor cores make 64 bits as fast as plain 32, so such a GPU gains only with TF32.
  bool needs_tf32() const { return peaks_ && peaks_->tf32 > 0 && peaks_->fp64 >= peaks_->fp32; }

  double keeps(const Task& task) const {
    if (!work_.is_on_gpu) {
      if (task.kind == WorkKind::convolution) return cpu_convolution_keeps;
      return is_transcendental(task.kind) ? cpu_transcendental_keeps : usual_keeps;
    }
    double share = usual_keeps;
    if (peaks_ && is_matrix_kind(task.kind)) {
      const double after =
          *peaks_->usual_flops_per_s(needs_tf32() ? Precision::tf32 : Precision::fp32);
      share = std::clamp(peaks_->usual_flops_per_s(Precision::fp64).value_or(0) / after,
                         weak_gpu_keeps, 1.0);
    }
    return std::min(share + share_of(kernel_overhead_ns, task.ns) * (1 - share), 1.0);
  }

 private:
  const DeviceWork& work_;
  std::optional<GpuPeaks> peaks_;
};

// The first task of the unbroken 64-bit work that leads to the costliest one of a forward pass.
const Task& entry_of(const DeviceWork& work, const std::vector<const Task*>& wide) {
  const Task* entry = *std::ranges::max_element(wide, {}, [&](const Task* task) {
    const Phase phase = work.phase(*task);
    return std::pair{phase != Phase::backward && phase != Phase::optimizer, task->ns};
  });
  const std::int64_t trifle_ns = entry->ns / 100;
  for (const Task* task = entry; task != work.tasks.data();) {
    const Phase phase = work.phase(*--task);
    if (phase == Phase::backward || phase == Phase::optimizer) break;
    if (work.is_float64(*task)) {
      entry = task;
    } else if (task->ns > trifle_ns && task->kind != WorkKind::copy &&
               task->kind != WorkKind::other) {
      break;
    }
  }
  return *entry;
}

bool widens(const LinkedRank& rank, SpanIndex op) {
  return op != no_span && mixes_float64(rank.catalog, rank.events.spans[op].arguments);
}

// A recording also shows what was converted before the loop, as by model.double().
std::string first_conversion(const LinkedRank& rank) {
  for (const SpanIndex index : rank.spans_in({start_of_time_ns, rank.periods.front().start_ns})) {
    if (widens(rank, index) && !rank.user_location(index).empty()) return rank.user_location(index);
  }
  return {};
}

Verdict check(const Subject& subject) {
  const LinkedRank& rank = subject.rank;
  const DeviceWork work{rank};
  std::vector<const Task*> wide;
  std::int64_t wide_ns = 0;
  std::int64_t untyped_ns = 0;
  for (const Task& task : work.tasks) {
    if (work.is_float64(task)) {
      wide.push_back(&task);
      wide_ns += task.ns;
    } else if (!work.is_on_gpu && rank.events.spans[task.op].arguments == trace::ArgumentsId{}) {
      untyped_ns += task.ns;
    }
  }
  const double share = work.share_of_steps(static_cast<double>(wide_ns));
  const double least = subject.thresholds[least_share];
  if (wide.empty() || share < least) {
    if (2 * untyped_ns <= time_of(work.tasks)) return Clean{};
    return NotChecked{"the operators have no types; record with record_shapes=True"};
  }

  const Savings savings{work, *wide.front()};
  Edit edit;
  double saved_ns = 0;
  bool has_products = false;
  for (const Task* task : wide) {
    work.scale(*task, savings.keeps(*task), edit);
    saved_ns += (1 - savings.keeps(*task)) * static_cast<double>(task->ns);
    has_products |= is_matrix_kind(task->kind);
  }
  if (work.share_of_steps(saved_ns) < least / 5) return Clean{};

  const Task& entry = entry_of(work, wide);
  const bool is_in_step = widens(rank, entry.op);
  std::string location = is_in_step ? "" : first_conversion(rank);
  const bool is_conversion = is_in_step || !location.empty();
  if (location.empty()) location = rank.location(work.issuer(entry));
  const std::string_view name = work.operator_name(entry);
  Finding finding{
      .title = "Arithmetic runs in 64 bits",
      .summary = fmt::format("Work in float64 takes {}, {} of the time{}",
                             per_step(rank, wide_ns, format_duration), format_share(share),
                             name.empty() ? "" : fmt::format(", from {} on", name)),
      .location = location,
      .fix = fmt::format(
          "{}{}",
          is_conversion && !location.empty()
              ? "Keep to float32 on this line, where float64 enters. NumPy's arrays need .float()."
              : "Make the inputs and the weights float32. NumPy's arrays are float64 unless they "
                "are converted with .float().",
          has_products && savings.needs_tf32()
              ? R"( Then allow TF32: torch.set_float32_matmul_precision("high").)"
              : ""),
      .assumption = "Assumes that float32 is precise enough, and runs at its usual rate.",
      .evidence = {{"calls", std::ssize(wide)}, {"share_of_step", share}},
      .observed_ns = wide_ns,
  };
  if (work.is_on_gpu) finding.doubt = Doubt{0.8, 1.1};
  return Diagnosis{std::move(finding), std::move(edit)};
}

}  // namespace

Rule float64_rule() {
  return {.name = "float64",
          .needs = DeviceWork::needs(),
          .thresholds = {least_share},
          .check = check,
          .lever = Lever::precision};
}

}  // namespace stepscope::analyzer
