#include <stepscope/data.hpp>
#include <stepscope/ops.hpp>

#include <gmock/gmock.h>

#include "tests/engine/expect_error.h"

namespace stepscope {
namespace {

using testing::UnorderedElementsAreArray;
using Numbers = std::vector<std::vector<int>>;

data::TensorDataset numbers(int count) {
  return data::TensorDataset{arange(count), -arange(count)};
}

template <class Batches>
Numbers inputs_of(Batches&& batches) {
  Numbers seen;
  for (const auto& [inputs, targets] : std::forward<Batches>(batches)) {
    EXPECT_TRUE(equal(targets, -inputs));
    seen.push_back(inputs.template to_vector<int>());
  }
  return seen;
}

// Example i is i + 1 ones, and has no target.
struct Ragged : data::Dataset {
  std::int64_t size() const override { return 3; }
  data::Example get(std::int64_t index) const override { return {ones({index + 1})}; }
};

TEST(Loader, KeepsOrDropsAShortLastBatch) {
  const data::TensorDataset five = numbers(5);
  EXPECT_EQ(inputs_of(data::Loader{five, {.batch_size = 2}}), (Numbers{{0, 1}, {2, 3}, {4}}));
  data::Loader dropping{five, {.batch_size = 2, .drop_last = true}};
  EXPECT_EQ(dropping.size(), 2);
  EXPECT_EQ(inputs_of(dropping), (Numbers{{0, 1}, {2, 3}}));
}

TEST(Loader, TakesBatchesFromSeveralEpochs) {
  data::Loader loader{numbers(3), {.batch_size = 2}};
  EXPECT_EQ(inputs_of(loader.take(3)), (Numbers{{0, 1}, {2}, {0, 1}}));
  EXPECT_EQ(inputs_of(loader.take(1)), (Numbers{{0, 1}}));
  EXPECT_EQ(inputs_of(loader.take(0)), Numbers{});
}

TEST(Loader, ALoopKeepsATemporaryLoaderAlive) {
  const data::Batches batches =
      data::Loader{numbers(3), {.batch_size = 2, .drop_last = true}}.take(2);
  EXPECT_EQ(inputs_of(batches), (Numbers{{0, 1}, {0, 1}}));
}

TEST(Loader, ShufflesBySeedAndEpoch) {
  const auto seeded = [](std::uint64_t seed) {
    return data::Loader{numbers(20), {.batch_size = 20, .shuffle = true, .seed = seed}};
  };
  const Numbers epochs = inputs_of(seeded(1).take(2));
  EXPECT_THAT(epochs[0], UnorderedElementsAreArray(arange(20).to_vector<int>()));
  EXPECT_NE(epochs[0], epochs[1]);
  EXPECT_NE(inputs_of(seeded(2))[0], epochs[0]);

  data::Loader resumed = seeded(1);
  resumed.set_epoch(1);
  EXPECT_EQ(inputs_of(resumed)[0], epochs[1]);
}

TEST(Loader, WithoutASeedFollowsTheDefaultGenerator) {
  const auto order = [] { return inputs_of(data::Loader{numbers(20), {.shuffle = true}}); };
  manual_seed(3);
  const Numbers first = order();
  EXPECT_NE(order(), first);
  manual_seed(3);
  EXPECT_EQ(order(), first);
}

TEST(Loader, RanksTogetherHaveTheBatchesOfOneProcess) {
  const auto two_epochs = [](std::int64_t batch_size, int rank, int world_size) {
    return inputs_of(data::Loader{
        numbers(10),
        {.batch_size = batch_size,
         .shuffle = true,
         .seed = 4,
         .rank = rank,
         .world_size =
             world_size}}.take(6));
  };
  Numbers joined = two_epochs(2, 0, 2);
  const Numbers second = two_epochs(2, 1, 2);
  for (std::size_t i = 0; i < joined.size(); ++i) {
    joined[i].insert(joined[i].end(), second[i].begin(), second[i].end());
  }
  EXPECT_EQ(joined, two_epochs(4, 0, 1));
}

TEST(Loader, GivesEveryRankAsManyBatches) {
  const auto shard = [](int count, int rank, bool drop_last = false) {
    return inputs_of(data::Loader{
        numbers(count), {.batch_size = 2, .drop_last = drop_last, .rank = rank, .world_size = 3}});
  };
  EXPECT_EQ(shard(7, 0), (Numbers{{0, 1}, {6}}));
  EXPECT_EQ(shard(7, 2), (Numbers{{4, 5}, {1}}));
  EXPECT_EQ(shard(7, 2, true), (Numbers{{4, 5}}));
  EXPECT_EQ(shard(1, 2), Numbers{{0}});
}

TEST(Loader, PinsBatchesOnRequest) {
  for (const bool pin : {true, false}) {
    data::Loader loader{numbers(4), {.batch_size = 4, .workers = 1, .pin_memory = pin}};
    const auto batch = loader.begin();
    EXPECT_EQ(batch->input.is_pinned(), pin);
    EXPECT_EQ(batch->target.is_pinned(), pin);
  }
}

TEST(Loader, StacksExamplesAsInputMemoryAndHoldsOneBatch) {
  const std::int64_t before = memory_allocated();
  std::int64_t width = 0;
  for (const auto& [inputs, targets] : data::Loader{Ragged{}}) {
    EXPECT_EQ(inputs.shape(), (Shape{1, ++width}));
    EXPECT_EQ(inputs.role(), MemoryRole::input);
    EXPECT_FALSE(targets.defined());
    EXPECT_EQ(memory_allocated() - before, inputs.nbytes());
  }
  EXPECT_EQ(width, 3);
}

TEST(Loader, OfAnEmptyDatasetHasNoBatches) {
  data::Loader loader{numbers(0)};
  EXPECT_EQ(inputs_of(loader), Numbers{});
  EXPECT_ERROR(loader.take(1), "Loader: 0 examples do not make a batch of 1");
}

TEST(Loader, NamesWhatIsWrong) {
  EXPECT_ERROR((data::Loader{Ragged{}, {.batch_size = 2}}.begin()),
               "Loader: examples 0, 1: get_batch: the input of example 0 is f32[1], but that of "
               "example 1 is f32[2]");
  EXPECT_ERROR((data::Loader{Ragged{}, {.batch_size = 0}}), "Loader: batch_size must be 1 or more");
  EXPECT_ERROR((data::Loader{Ragged{}, {.workers = -1}}), "Loader: workers must be 0 or more");
  EXPECT_ERROR((data::Loader{Ragged{}, {.prefetch_factor = 0}}),
               "Loader: prefetch_factor must be 1");
  EXPECT_ERROR((data::Loader{Ragged{}, {.rank = 2, .world_size = 2}}),
               "Loader: rank must be in [0, 2), but is 2");
  EXPECT_ERROR((data::Loader{Ragged{}, {.shuffle = true, .world_size = 2}}),
               "Loader: 2 ranks need a seed");
  EXPECT_ERROR((data::TensorDataset{ones({2}), ones({3})}),
               "TensorDataset: inputs and targets need");
}

}  // namespace
}  // namespace stepscope
