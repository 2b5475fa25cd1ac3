// A compiled function gets a new number every few steps, until it may make no more graphs.
#include "samples/faults/augmentation.h"

namespace samples::faults {

Progress recompile_limit(const Run& run) {
  return train_with_rising_gain(run, stepscope::compile("adjust", adjust, {"images", "gain"}), 2);
}

}  // namespace samples::faults
