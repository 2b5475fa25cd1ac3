#include <stepscope/ops.hpp>
#include <stepscope/precision.hpp>

#include <gmock/gmock.h>

#include <set>

#include "tests/engine/data/computed_dataset.h"

namespace stepscope {
namespace {

using testing::UnorderedElementsAreArray;

Computed noise() {
  return {12, [](std::int64_t) { return rand({2}) + default_generator().next_uniform(); }};
}

std::size_t count_distinct(const std::vector<float>& values) {
  return std::set<float>{values.begin(), values.end()}.size();
}

TEST(Augmentation, DiffersBetweenSamplesEpochsAndSeeds) {
  std::vector<float> values = values_of(data::Loader{noise(), {.seed = 1}}.take(24));
  for (const float value : values_of(data::Loader{noise(), {.seed = 2}})) values.push_back(value);
  EXPECT_EQ(count_distinct(values), 72);
}

TEST(Augmentation, RepeatsAtAnyWorkerCountAndBatchSize) {
  const std::vector<float> wanted = values_of(data::Loader{noise(), {.seed = 1}}.take(24));
  for (const int workers : {0, 1, 3}) {
    data::Loader loader{noise(), {.batch_size = 4, .seed = 1, .workers = workers}};
    EXPECT_EQ(values_of(loader.take(6)), wanted);
  }
}

TEST(Augmentation, FollowsASampleThroughShufflingAndDisorder) {
  data::Loader mixed{noise(), {.shuffle = true, .seed = 1, .workers = 3, .in_order = false}};
  EXPECT_THAT(values_of(mixed),
              UnorderedElementsAreArray(values_of(data::Loader{noise(), {.seed = 1}})));
}

TEST(Augmentation, LeavesTheDefaultGeneratorAlone) {
  manual_seed(5);
  const Tensor wanted = rand({3});
  for (const int workers : {0, 2}) {
    manual_seed(5);
    values_of(data::Loader{noise(), {.seed = 1, .workers = workers}});
    EXPECT_TRUE(equal(rand({3}), wanted));
  }
}

TEST(Augmentation, ATransformIsSeededForEachSample) {
  const auto jitter = [](const data::Example& example) {
    return data::Example{example.input + rand_like(example.input)};
  };
  const auto jittered = [&](std::int64_t batch_size, int workers) {
    return values_of(data::Loader{
        data::TensorDataset{zeros({8})},
        {.batch_size = batch_size, .seed = 1, .transform = jitter, .workers = workers}});
  };
  EXPECT_EQ(count_distinct(jittered(8, 0)), 8);
  EXPECT_EQ(jittered(8, 0), jittered(2, 2));
}

TEST(Augmentation, OfAWholeBatchRepeatsToo) {
  struct BatchNoise : data::TensorDataset {
    BatchNoise() : TensorDataset{zeros({8})} {}
    data::Batch get_batch(std::span<const std::int64_t> indices) const override {
      return {rand({std::ssize(indices)})};
    }
  };
  const auto two_epochs = [](int workers) {
    return values_of(
        data::Loader{BatchNoise{}, {.batch_size = 2, .seed = 1, .workers = workers}}.take(8));
  };
  EXPECT_EQ(count_distinct(two_epochs(0)), 16);
  EXPECT_EQ(two_epochs(0), two_epochs(3));
}

TEST(Augmentation, DoesNotSeeTheLoopsAutocast) {
  const Computed products{1, [](std::int64_t) { return matmul(ones({2}), ones({2})); }};
  const Autocast autocast{DType::bf16};
  EXPECT_EQ(data::Loader{products}.begin()->input.dtype(), DType::f32);
}

}  // namespace
}  // namespace stepscope
