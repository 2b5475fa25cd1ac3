#pragma once

#include <stepscope/data/dataset.hpp>
#include <stepscope/random.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <thread>
#include <utility>

#include "samples/faults/regression.h"

namespace samples::faults {

// Random examples that take a while to arrive, as from a file server.
class SlowStorage : public stepscope::data::Dataset {
 public:
  // How long the batch with this number takes.
  using Latency = std::function<std::chrono::milliseconds(std::int64_t batch)>;

  SlowStorage(const Options& options, Latency latency)
      : size_{options.steps * options.batch}, latency_{std::move(latency)} {}

  std::int64_t size() const override { return size_; }
  stepscope::data::Example get(std::int64_t /*index*/) const override {
    return {stepscope::randn({Regression::features})};
  }
  stepscope::data::Batch get_batch(std::span<const std::int64_t> indices) const override {
    std::this_thread::sleep_for(latency_(indices.front() / std::ssize(indices)));
    return {stepscope::randn({std::ssize(indices), Regression::features})};
  }

 private:
  std::int64_t size_;
  Latency latency_;
};

}  // namespace samples::faults
