#include <stepscope/engine.hpp>

#include <gmock/gmock.h>

#include "tests/engine/record_and_query.h"

namespace stepscope {
namespace {

// Runs `body` on each of six batches until it returns false, and counts the steps in the trace.
int count_steps(const std::function<bool(int batch)>& body) {
  const auto loop = [&] {
    for (const data::Batch& batch : data::Loader{data::TensorDataset{arange(6)}}) {
      if (!body(batch.input.item<int>())) break;
    }
  };
  return static_cast<int>(record_and_query(loop, "SELECT 'step' FROM steps").size());
}

TEST(Steps, AreTheBatchesIfNothingElseCounts) {
  EXPECT_EQ(count_steps([](int) { return true; }), 6);
}

TEST(Steps, IncludeTheBatchOnWhichALoopIsLeft) {
  EXPECT_EQ(count_steps([](int batch) { return batch < 3; }), 4);
}

TEST(Steps, AreTheUpdatesOfOptimizersThatAccumulate) {
  optim::SGD sgd{{nn::Parameter::ones({1})}};
  optim::Adam adam{{nn::Parameter::ones({1})}};
  const auto update_every_third = [&](int batch) {
    if (batch % 3 == 2) {
      sgd.step();
      adam.step();
    }
    return true;
  };
  EXPECT_EQ(count_steps(update_every_third), 2);
}

}  // namespace
}  // namespace stepscope
