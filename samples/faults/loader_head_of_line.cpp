// A few batches are slow, and the loader keeps their order. The cure takes them as they finish.
#include <stepscope/data/loader.hpp>

#include "samples/faults/slow_storage.h"

namespace samples::faults {

Progress loader_head_of_line(const Run& run) {
  const Options& options = run.options;
  const SlowStorage storage{options, [&](std::int64_t batch) {
                              // Near the end there would be no others to go on with.
                              const bool is_slow = batch % 30 == 20 && batch < options.steps / 2;
                              return std::chrono::milliseconds{is_slow ? 250 : 0};
                            }};
  stepscope::data::Loader loader{storage,
                                 {.batch_size = options.batch,
                                  .workers = options.workers > 0 ? options.workers : 4,
                                  .prefetch_factor = 1,
                                  .in_order = !run.fixed}};
  Regression regression{options};
  Progress progress{options.steps};
  for (const auto& batch : loader) regression.step(options.on_device(batch.input), progress);
  return progress;
}

}  // namespace samples::faults
