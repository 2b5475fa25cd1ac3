// The loop reads each batch itself. The cure is workers that read ahead.
#include <stepscope/data/loader.hpp>

#include "samples/faults/slow_storage.h"

namespace samples::faults {

Progress input_bound(const Run& run) {
  const Options& options = run.options;
  const SlowStorage storage{options, [](std::int64_t) { return std::chrono::milliseconds{25}; }};
  // They only wait, so they need no cores. With so many, no step is too quick for them.
  constexpr int many_workers = 64;
  stepscope::data::Loader loader{
      storage,
      {.batch_size = options.batch, .workers = run.fixed ? many_workers : options.workers}};
  Regression regression{options};
  Progress progress{options.steps};
  for (const auto& batch : loader) regression.step(options.on_device(batch.input), progress);
  return progress;
}

}  // namespace samples::faults
