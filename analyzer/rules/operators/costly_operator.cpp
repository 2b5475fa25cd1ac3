// One operator that takes much of the step, far below what the device can do.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyzer/evidence/attention.h"
#include "analyzer/evidence/operators.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/tensor_cores.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/link/host/process.h"
#include "analyzer/rules/operators/operator_cures.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"
#include "dialects/pytorch/settings.h"

namespace stepscope::analyzer {
namespace {

using trace::Precision;

// Of the step.
constexpr Threshold least_share{"costly-operator-share", 0.25};

// Of what the device can do. Work that is known to be slow needs less proof.
constexpr double most_use = 0.08;
constexpr double most_use_if_known = 0.25;
// A shorter call is slow for being a call, which is the business of other rules.
constexpr std::int64_t least_call_ns = 100'000;
// One core of any CPU does better, so that no machine makes a sound operator look slow.
constexpr double cpu_flops_per_s = 20e9;
constexpr double cpu_bytes_per_s = 4e9;

// The calls of one operator, or of one kernel that has none.
struct Group {
  std::vector<const Task*> tasks;
  std::int64_t ns = 0;
};

Group costliest_group(const DeviceWork& work) {
  const LinkedRank& rank = work.rank;
  const std::vector<bool> is_attention = attention_tasks(work);
  const auto name_of = [&](const Task& task) {
    return task.op == no_span ? rank.site(rank.events.gpu[task.kernel]).name
                              : rank.site(rank.events.spans[task.op]).name;
  };
  const auto counts = [&](const Task& task) {
    // These have rules of their own, or no rate to be held against.
    constexpr std::array left_out{WorkKind::layout_conversion, WorkKind::update,
                                  WorkKind::generated, WorkKind::recurrent, WorkKind::random};
    return task.ns >= least_call_ns && !is_attention[&task - work.tasks.data()] &&
           std::ranges::count(left_out, task.kind) == 0 && work.phase(task) != Phase::data;
  };
  std::map<trace::TextId, Group> groups;
  for (const Task& task : work.tasks) {
    if (!counts(task)) continue;
    Group& group = groups[name_of(task)];
    group.tasks.push_back(&task);
    group.ns += task.ns;
  }
  if (groups.empty()) return {};
  return std::ranges::max_element(groups, {}, [](const auto& each) { return each.second.ns; })
      ->second;
}

class Suspect {
 public:
  Suspect(const DeviceWork& work, const Group& group)
      : longest{**std::ranges::max_element(group.tasks, {}, &Task::ns)},
        work_{work},
        group_{group} {
    const LinkedRank& rank = work.rank;
    name = work.operator_name(longest);
    known = slow_work_of(name);
    if (!work.is_on_gpu) {
      // An assignment through indices runs the same operator.
      if (known == SlowWork::index_backward && work.phase(longest) != Phase::backward)
        known = SlowWork::scatter;
      return;
    }
    const trace::GpuEvent& event = rank.events.gpu[longest.kernel];
    kernel = rank.name(event);
    if (slow_work_of(kernel) != SlowWork::none) known = slow_work_of(kernel);
    peaks_ = likely_peaks(rank, event.device);
  }

  // The least time that the device allows, as a share of the time taken. Empty if it is not known.
  std::optional<double> use() const {
    if (work_.is_on_gpu && !peaks_) return std::nullopt;
    // A busy machine stretches some calls, so each size counts with its fastest.
    struct Size {
      const Task* task = nullptr;
      std::map<SpanIndex, std::int64_t> ns_by_call;
    };
    std::map<trace::ArgumentsId, Size> sizes;
    for (const Task* task : group_.tasks) {
      Size& size = sizes[work_.arguments(*task)];
      size.task = task;
      size.ns_by_call[task->op] += task->ns;
    }
    double least_ns = 0;
    double taken_ns = 0;
    for (const auto& [arguments, size] : sizes) {
      const std::optional<double> seconds = least_seconds(*size.task);
      if (!seconds) return std::nullopt;
      const auto calls = static_cast<double>(size.ns_by_call.size());
      least_ns += calls * *seconds * 1e9;
      taken_ns +=
          calls * static_cast<double>(std::ranges::min(std::views::values(size.ns_by_call)));
    }
    return least_ns / taken_ns;
  }

  bool is_matrix_work() const {
    return longest.kind == WorkKind::product || longest.kind == WorkKind::convolution ||
           longest.kind == WorkKind::fused_attention;
  }

  Precision precision(const Task& task) const {
    const Precision named = work_.is_on_gpu
                                ? work_.rank.site(work_.rank.events.gpu[task.kernel]).precision
                                : Precision::unknown;
    return named != Precision::unknown ? named
                                       : input_precision(work_.rank.catalog, work_.arguments(task));
  }

  Cure cure() const {
    const bool may_be_serial = known == SlowWork::scatter ||
                               known == SlowWork::resampling_backward ||
                               (known == SlowWork::index_backward && !is_indexing()) ||
                               (work_.is_on_gpu && longest.kind == WorkKind::convolution);
    if (may_be_serial && pytorch::is_deterministic(loop_process(work_.rank)))
      return allow_nondeterminism;
    if (known == SlowWork::none && !work_.is_on_gpu && is_matrix_work()) return widen_on_cpu;
    return cure_for(known);
  }

  const Task& longest;
  std::string_view name;
  std::string_view kernel;
  SlowWork known = SlowWork::none;

 private:
  // Deterministic scatters run on the kernel of indexing's backward pass.
  bool is_indexing() const {
    return work_.called_by(longest, [](std::string_view caller) {
      return slow_work_of(caller) == SlowWork::scatter;
    }) == no_span;
  }

  std::optional<double> least_seconds(const Task& task) const {
    const trace::Catalog& catalog = work_.rank.catalog;
    const trace::ArgumentsId arguments = work_.arguments(task);
    const trace::Arguments& cost = catalog[arguments];
    auto bytes = static_cast<double>(cost.bytes);
    if (bytes <= 0) {
      // Of a custom kernel or of a matrix product, the inputs do not tell the work.
      if (is_matrix_work() || !is_builtin_operator(name)) return std::nullopt;
      bytes = 0;
      for (const Shape& shape : input_shapes(catalog, arguments))
        if (!shape.empty()) bytes += 2 * sizeof(float) * elements_of(shape);
      if (bytes <= 0) return std::nullopt;
    }
    const double memory_s = bytes / (peaks_ ? peaks_->bytes_per_s() : cpu_bytes_per_s);
    if (!is_matrix_work()) return memory_s;
    const double rate = peaks_ ? peaks_->flops_per_s(precision(task)).value_or(peaks_->fp32 * 1e12)
                               : cpu_flops_per_s;
    return std::max(memory_s, static_cast<double>(cost.flops) / rate);
  }

  const DeviceWork& work_;
  const Group& group_;
  std::optional<GpuPeaks> peaks_;
};

Diagnosis diagnose(const DeviceWork& work, const Group& group, const Suspect& suspect,
                   std::optional<double> use) {
  const Cure cure = suspect.cure();
  const double keeps = std::max(cure.keeps, work.is_on_gpu ? use.value_or(0) : 0);
  Edit edit;
  Places places{work.rank};
  for (const Task* task : group.tasks) {
    work.scale(*task, keeps, edit);
    places.add(work.issuer(*task), task->ns);
  }
  const std::string name{suspect.name.empty() ? short_kernel_name(suspect.kernel) : suspect.name};
  const double share = work.share_of_steps(static_cast<double>(group.ns));
  std::string summary =
      fmt::format("{} takes {}, {} of the time", name,
                  per_step(work.rank, group.ns, format_duration), format_share(share));
  if (work.is_on_gpu && !suspect.name.empty())
    summary += fmt::format(", in {}", short_kernel_name(suspect.kernel));
  if (work.is_on_gpu && use)
    summary += fmt::format(", at {} of the GPU's limit", format_share(*use));
  Finding finding{
      .title =
          fmt::format("{} runs far below what the {} can do", name, work.is_on_gpu ? "GPU" : "CPU"),
      .summary = std::move(summary),
      .location = places.costliest(),
      .fix = std::string{cure.fix},
      .assumption = fmt::format("Assumes, as a guess, that it then takes {} of its time.",
                                format_share(keeps)),
      .evidence = {{"operator", name}, {"share_of_step", share}},
      .observed_ns = group.ns,
      .doubt = Doubt{cure.fix == no_known_cure.fix ? 0 : 0.5, (1 - keeps / 4) / (1 - keeps)},
  };
  return Diagnosis{std::move(finding), std::move(edit)}.at(places.weighed());
}

Verdict check(const Subject& subject) {
  const DeviceWork work{subject.rank};
  const Group group = costliest_group(work);
  if (group.tasks.empty() ||
      work.share_of_steps(static_cast<double>(group.ns)) < subject.thresholds[least_share]) {
    return Clean{};
  }
  const Suspect suspect{work, group};
  if (work.is_float64(suspect.longest) && suspect.known == SlowWork::none) return Clean{};
  // A CPU's f32 products are the library's best, and slow only where the cores are taken.
  if (!work.is_on_gpu && suspect.is_matrix_work() &&
      suspect.precision(suspect.longest) == Precision::fp32) {
    return Clean{};
  }
  if (suspect.known == SlowWork::none && may_outgrow_inputs(suspect.name)) return Clean{};
  const std::optional<double> use = suspect.use();
  if (suspect.known != SlowWork::none ? use.value_or(0) < most_use_if_known
                                      : use.value_or(1) < most_use) {
    return diagnose(work, group, suspect, use);
  }
  if (use || suspect.longest.kind != WorkKind::other) return Clean{};
  return NotChecked{
      fmt::format("what {} has to compute is not known{}",
                  suspect.name.empty() ? short_kernel_name(suspect.kernel) : suspect.name,
                  is_builtin_operator(suspect.name) ? "; record with record_shapes=True" : "")};
}

}  // namespace

Rule costly_operator_rule() {
  return {.name = "costly-operator",
          .needs = DeviceWork::needs(),
          .thresholds = {least_share},
          .check = check,
          .is_general = true};
}

}  // namespace stepscope::analyzer
