// A healthy model and its update, for the faults that lie elsewhere.
#pragma once

#include <stepscope/nn/containers.hpp>
#include <stepscope/optim.hpp>

#include <cstdint>

#include "samples/faults/fault.h"

namespace samples::faults {

// A small perceptron that learns to give back its input.
class Regression {
 public:
  static constexpr std::int64_t features = 256;

  explicit Regression(const Options& options);

  // Random examples, as [batch, features] on the sample's device.
  stepscope::Tensor random_batch() const;
  // One whole step: forward, backward and the update. It ends the step in `progress` too.
  void step(const stepscope::Tensor& input, Progress& progress);

  stepscope::nn::Sequential& model() { return model_; }

 private:
  Options options_;
  stepscope::nn::Sequential model_;
  stepscope::optim::SGD optimizer_;
};

}  // namespace samples::faults
