// A loop computes a gain for each feature, one by one. The cure is to compute them at once.
#include <stepscope/creation.hpp>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/probe.hpp>
#include <stepscope/random.hpp>

#include "samples/faults/regression.h"

namespace samples::faults {

using namespace stepscope;

namespace {

Tensor random_gains(const Run& run) {
  const Scope scope{"random_gains"};
  const Tensor noise = randn({Regression::features}, {.device = run.options.device});
  if (run.fixed) return exp(noise * 0.1);
  Tensor gains = zeros_like(noise);
  for (std::int64_t index = 0; index < noise.size(0); ++index)
    copy_(gains[index], exp(noise[index] * 0.1));
  return gains;
}

}  // namespace

Progress elementwise_indexing(const Run& run) {
  Regression regression{run.options};
  const Tensor batch = regression.random_batch();
  Progress progress{run.options.steps};
  while (progress.steps_done() < run.options.steps)
    regression.step(batch * random_gains(run), progress);
  return progress;
}

}  // namespace samples::faults
