// What makes a sample data-parallel under mpirun. In one process none of it has any effect.
#pragma once

#include <stepscope/data/loader.hpp>
#include <stepscope/distributed.hpp>
#include <stepscope/random.hpp>

#include "samples/common/options.h"

namespace samples {

// For a loader that hands out this rank's part of each shuffled batch.
inline stepscope::data::LoaderOptions sharded(const Options& sample,
                                              stepscope::data::LoaderOptions options = {}) {
  const auto group = stepscope::distributed::init();
  options.batch_size = sample.batch;
  options.shuffle = true;
  options.workers = sample.workers;
  options.pin_memory = sample.device.is_cuda();
  options.seed = stepscope::default_generator().next_bits();
  options.rank = group.rank();
  options.world_size = group.world_size();
  return options;
}

// Keeps the ranks' models equal. Up to here all ranks draw the same random numbers, so they make
// the same data and shuffle it alike. From here on each has noise of its own.
[[nodiscard]] inline stepscope::distributed::DataParallel replicate(
    stepscope::nn::ModuleBase& model) {
  const auto group = stepscope::distributed::init();
  if (group.rank() != 0) {
    stepscope::manual_seed(stepscope::default_generator().next_bits() + group.rank());
  }
  return stepscope::distributed::DataParallel{model, group};
}

}  // namespace samples
