// Tensors that are rearranged on their way into a convolution, and again on their way out.
#include <fmt/format.h>

#include <algorithm>

#include "analyzer/evidence/device_work.h"
#include "analyzer/evidence/operators.h"
#include "analyzer/evidence/places.h"
#include "analyzer/evidence/wording.h"
#include "analyzer/rules/rule.h"
#include "analyzer/units.h"

namespace stepscope::analyzer {
namespace {

// Of the device's work.
constexpr Threshold least_share{"layout-conversion-share", 0.05};

// On a CPU, an operator whose inputs differ in layout reads one of them with a stride, and a batch
// norm is slower on NCHW.
constexpr double in_one_layout_keeps = 0.45;

class Conversions {
 public:
  explicit Conversions(const DeviceWork& work)
      : places{work.rank}, work_{work}, operators_{work.rank} {
    const Tasks tasks = work.tasks;
    const auto is_convolution = [&](std::size_t at) {
      return at < tasks.size() && tasks[at].kind == WorkKind::convolution;
    };
    for (std::size_t at = 0; at < tasks.size(); ++at) {
      const Task& task = tasks[at];
      if (task.kind == WorkKind::layout_conversion && !is_of_sequence(task)) {
        add(task);
      } else if (task.kind == WorkKind::copy &&
                 (is_convolution(at + 1) || is_convolution(at - 1))) {
        add_if_rearranged(task);
      } else if (is_convolution(at) && !work.is_on_gpu) {
        for (const SpanIndex inner : operators_.inside(task.op)) {
          if (operators_.role(inner) == trace::Role::copy)
            add_if_rearranged({work.rank.events.spans[inner].duration_ns, inner});
        }
      }
    }
  }

  void speed_up_mixed_operators() {
    for (const Task& task : work_.tasks) {
      const auto images = std::ranges::count_if(
          operators_.shapes(task.op), [](const Shape& shape) { return shape.size() >= 4; });
      if (task.kind == WorkKind::normalization ? images > 0
                                               : task.kind == WorkKind::pointwise && images > 1) {
        work_.scale(task, in_one_layout_keeps, edit);
      }
    }
  }

  Places places;
  Edit edit;
  std::int64_t count = 0;
  std::int64_t all_ns = 0;
  std::int64_t copies_ns = 0;  // By the framework, and not by the convolution's library.
  bool is_3d = false;

 private:
  std::size_t dimensions(const Task& task) const {
    return task.op == no_span ? 0 : operators_.first_shape(task.op).size();
  }

  // There is no such layout for a sequence.
  bool is_of_sequence(const Task& task) const {
    const SpanIndex forward =
        task.op == no_span ? no_span : work_.rank.attribution.forward[task.op];
    const Task origin = forward == no_span ? task : Task{.op = forward};
    return dimensions(task) == 3 || work_.called_by(origin, is_1d_convolution) != no_span;
  }

  void add_if_rearranged(const Task& copy) {
    if (dimensions(copy) < 4 || work_.called_by(copy, changes_layout) == no_span ||
        is_of_sequence(copy)) {
      return;
    }
    add(copy);
    copies_ns += copy.ns;
  }

  void add(const Task& task) {
    ++count;
    all_ns += task.ns;
    is_3d |= dimensions(task) == 5;
    places.add(work_.issuer(task), task.ns);
    work_.scale(task, 0, edit);
  }

  const DeviceWork& work_;
  Operators operators_;
};

std::string advise(const LinkedRank& rank, const Conversions& found) {
  if (rank.events.facts.framework != trace::Framework::pytorch)
    return "Keep the weights and the images in the channels_last (NHWC) layout throughout.";
  const std::string_view format = found.is_3d ? "channels_last_3d" : "channels_last";
  if (2 * found.copies_ns > found.all_ns) {
    return fmt::format(
        "Convert both the model and each batch with .to(memory_format=torch.{}). If the model "
        "calls .contiguous(), give that the same memory_format.",
        format);
  }
  return fmt::format("Convert the model and each batch with .to(memory_format=torch.{}).", format);
}

Verdict check(const Subject& subject) {
  const DeviceWork work{subject.rank};
  Conversions found{work};
  const double share = share_of(found.all_ns, time_of(work.tasks));
  const double least = subject.thresholds[least_share];
  if (found.count == 0 || share < least) return Clean{};
  if (!work.is_on_gpu) found.speed_up_mixed_operators();
  Finding finding{
      .title = "Tensors change their layout around convolutions",
      .summary = fmt::format("Converting between NCHW and NHWC takes {}, {} of the {}'s work",
                             per_step(work.rank, found.all_ns, format_duration),
                             format_share(share), work.is_on_gpu ? "GPU" : "CPU"),
      .location = found.places.costliest(),
      .fix = advise(work.rank, found),
      .assumption = work.is_on_gpu
                        ? "Assumes that the conversions go, and that nothing else changes."
                        : "Assumes that the conversions go, and that the operators between them "
                          "run about twice as fast in one layout.",
      .evidence = {{"conversions", found.count}, {"share_of_work", share}},
      .observed_ns = found.all_ns,
  };
  if (!work.is_on_gpu) finding.doubt = Doubt{0.4, 1.2};
  return Diagnosis{std::move(finding), std::move(found.edit)}.at(
      found.places.weighed(share, least));
}

}  // namespace

Rule layout_conversion_rule() {
  return {.name = "layout-conversion",
          .needs = DeviceWork::needs(),
          .thresholds = {least_share},
          .check = check};
}

}  // namespace stepscope::analyzer
