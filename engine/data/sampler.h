// Which examples go into which batch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/data/loader_state.h"

namespace stepscope::data {

struct BatchPlan {
  std::int64_t number = 0;  // Counts on from the first batch of epoch 0.
  std::int64_t epoch = 0;
  std::vector<std::int64_t> indices;
};

std::int64_t batches_per_epoch(const LoaderState& loader);

// Plans this rank's batches from the loader's next epoch on, through as many epochs as are asked
// for.
class Sampler {
 public:
  explicit Sampler(const LoaderState& loader) : loader_{loader}, epoch_{loader.next_epoch - 1} {}
  BatchPlan next();

 private:
  void start_epoch();

  const LoaderState& loader_;
  std::int64_t epoch_;
  std::int64_t next_number_ = 0;
  std::vector<std::int64_t> order_;  // The epoch's examples for all ranks.
  std::size_t used_ = 0;
};

}  // namespace stepscope::data
