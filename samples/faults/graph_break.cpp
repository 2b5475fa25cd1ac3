// A compiled function reads a value on the host. The cure leaves it in its tensor.
#include "samples/faults/augmentation.h"

namespace samples::faults {

using stepscope::Tensor;

Progress graph_break(const Run& run) {
  const auto adjust_by = [&](const Tensor& images, const Tensor& gain) {
    return run.fixed ? adjust(images, gain) : adjust(images, gain.item());
  };
  const auto compiled = stepscope::compile("adjust", adjust_by, {"images", "gain"});
  const Tensor gain = stepscope::full({}, 1.2, {.device = run.options.device});
  return train_on_augmented(
      run.options, [&](const Tensor& images, std::int64_t) { return compiled(images, gain); });
}

}  // namespace samples::faults
