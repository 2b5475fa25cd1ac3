// A compiled function gets a new number in each step, and its limit is too high to stop it.
#include "samples/faults/augmentation.h"

namespace samples::faults {

Progress recompile(const Run& run) {
  const auto compiled =
      stepscope::compile("adjust", adjust, {"images", "gain"}, {.max_variants = 1000});
  return train_with_rising_gain(run, compiled, 1);
}

}  // namespace samples::faults
