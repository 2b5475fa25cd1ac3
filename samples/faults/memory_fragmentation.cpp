// Clips come in many lengths, and each leaves blocks in the allocator's cache that fit no other.
// The cure gives every clip the greatest length.
#include <stepscope/ops.hpp>
#include <stepscope/random.hpp>

#include "samples/faults/regression.h"

namespace samples::faults {

Progress memory_fragmentation(const Run& run) {
  using namespace stepscope;
  constexpr std::int64_t most_frames = 512;
  constexpr std::int64_t lengths = 8;
  const Options& options = run.options;
  Regression regression{options};
  Progress progress{options.steps};
  while (progress.steps_done() < options.steps) {
    const std::int64_t share = run.fixed ? lengths : progress.steps_done() % lengths + 1;
    const Tensor loudness =
        randn({most_frames * share / lengths, 1, 1}, {.device = options.device});
    regression.step(mean(tanh(loudness * regression.random_batch()), {0}), progress);
  }
  return progress;
}

}  // namespace samples::faults
