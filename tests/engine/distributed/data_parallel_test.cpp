// Every rank of a world of any size runs these, and compares with a model that it trains alone.
#include <stepscope/distributed.hpp>
#include <stepscope/engine.hpp>

#include <functional>

#include "tests/engine/expect_error.h"

namespace stepscope::distributed {
namespace {

struct Network : nn::Module<Network> {
  nn::Linear first{6, 16};
  nn::Linear twice{16, 16};
  nn::Linear last{16, 3};
  nn::Linear spare{6, 3};

  // Not in the order of use, and one of them under two names.
  nn::Members members() const override {
    return {{"last", last}, {"spare", spare}, {"twice", twice}, {"first", first}, {"tied", twice}};
  }
  Tensor forward(const Tensor& x) const { return last(twice(tanh(twice(tanh(first(x)))))); }
};

Tensor loss_of(const Network& model, const Tensor& batch) { return mean(square(model(batch) - 1)); }

void expect_close(const Tensor& ours, const Tensor& wanted, double tolerance = 1e-5) {
  ASSERT_EQ(ours.defined(), wanted.defined());
  if (!ours.defined()) return;
  EXPECT_EQ(ours.dtype(), wanted.dtype());
  EXPECT_LE(max(abs(ours - wanted)).item(), tolerance);
}

struct Replicas : testing::Test {
  static constexpr std::int64_t rows = 4;

  static Network seeded(int seed) {
    manual_seed(seed);
    return {};
  }
  Tensor next_batch() { return randn({rows * ranks, 6}, {}, data); }
  Tensor shard(const Tensor& batch) const { return narrow(batch, 0, rank * rows, rows); }
  void both_backward() {
    const Tensor batch = next_batch();
    loss_of(alone, batch).backward();
    loss_of(model, shard(batch)).backward();
  }
  void for_both(const std::function<void(const Tensor&, const Tensor&)>& visit) const {
    const std::vector<Tensor> ours = model.parameters();
    for (std::size_t index = 0; index < ours.size(); ++index) {
      visit(ours[index], alone.parameters()[index]);
    }
  }
  void expect_same_gradients(double tolerance = 1e-5) const {
    for_both(
        [&](auto& ours, auto& wanted) { expect_close(ours.grad(), wanted.grad(), tolerance); });
  }

  ProcessGroup group = init();
  int rank = group.rank();
  int ranks = group.world_size();
  Generator data{7};
  Network alone = seeded(0);
  Network model = seeded(rank);
  DataParallel parallel{model, group, {.bucket_bytes = 256}};
};

TEST_F(Replicas, LearnTheWeightsOfOneProcessOnTheWholeBatch) {
  const Tensor initial = clone(model.first.weight.detach());
  optim::AdamW ours{model.parameters(), {.learning_rate = 1e-2}};
  optim::AdamW reference{alone.parameters(), {.learning_rate = 1e-2}};
  for (int step = 0; step < 20; ++step) {
    ours.zero_grad();
    reference.zero_grad();
    both_backward();
    expect_close(optim::clip_grad_norm_(model.parameters(), 0.5),
                 optim::clip_grad_norm_(alone.parameters(), 0.5));
    ours.step();
    reference.step();
  }
  EXPECT_GT(max(abs(model.first.weight - initial)).item(), 0.05);
  for_both([&](const Tensor& weight, const Tensor& wanted) {
    expect_close(weight, wanted);
    const Tensor of_rank_0 = clone(weight.detach());
    group.broadcast(of_rank_0);
    expect_close(weight, of_rank_0, 0);
  });
}

TEST_F(Replicas, AccumulateWithAndWithoutSyncing) {
  {
    const auto local = parallel.no_sync();
    both_backward();
    Network shard_only = seeded(0);
    data.manual_seed(7);
    loss_of(shard_only, shard(next_batch())).backward();
    expect_close(model.first.weight.grad(), shard_only.first.weight.grad());
  }
  for (int pass = 0; pass < 2; ++pass) {
    both_backward();
    expect_same_gradients();
  }
}

TEST_F(Replicas, AverageAParameterThatOnlyOneRankUses) {
  for (const int user : {ranks - 1, 0}) {
    const Tensor batch = next_batch();
    (loss_of(alone, batch) + mean(alone.spare(batch)) / ranks).backward();
    const Tensor loss = loss_of(model, shard(batch));
    (rank == user ? loss + mean(model.spare(batch)) : loss).backward();
    expect_same_gradients();
  }
}

TEST_F(Replicas, FollowFreezingAndThawing) {
  for (const bool is_trainable : {false, true, false}) {
    for_both([](const Tensor& ours, const Tensor& wanted) {
      ours.set_grad({});
      wanted.set_grad({});
    });
    model.twice.weight.set_requires_grad(is_trainable);
    alone.twice.weight.set_requires_grad(is_trainable);
    both_backward();
    EXPECT_EQ(model.twice.weight.grad().defined(), is_trainable);
    EXPECT_FALSE(model.spare.weight.grad().defined());
    expect_same_gradients();
  }
}

TEST_F(Replicas, AverageSixteenBitGradients) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const Tensor bias = model.spare.bias;
    bias.set_data(to(bias.detach(), dtype));
    // Near the largest f16, so that a sum in 16 bits would overflow.
    bias.backward(full_like(bias, 49152 - 16384 * rank));
    expect_close(bias.grad(), full_like(bias, 49152 - 8192 * (ranks - 1)), 0);
    EXPECT_EQ(bias.grad().role(), MemoryRole::gradient);
  }
}

TEST_F(Replicas, KeepNoMemoryButTheGradients) {
  const std::int64_t before = memory_allocated();
  optim::SGD optimizer{model.parameters()};
  loss_of(model, next_batch()).backward();
  EXPECT_EQ(memory_allocated() - before, memory_allocated(MemoryRole::gradient));
  optimizer.zero_grad();
  EXPECT_EQ(memory_allocated(), before);
}

TEST_F(Replicas, GoOnAfterAPassThatThrowsEverywhere) {
  const CustomFunction broken{
      .forward = [](const std::vector<Tensor>& inputs) { return inputs[0]; },
      .backward = [](auto&&...) -> std::vector<Tensor> { throw std::runtime_error{"broken"}; }};
  both_backward();
  const Tensor input = apply_custom("broken", broken, {next_batch().set_requires_grad()});
  EXPECT_ERROR(loss_of(model, input).backward(), "broken");
  optim::SGD{model.parameters()}.zero_grad();
  optim::SGD{alone.parameters()}.zero_grad();
  both_backward();
  expect_same_gradients();
}

TEST_F(Replicas, StartFromTheBuffersOfRankZeroAndStopWithTheWrapper) {
  nn::BatchNorm norm{2};
  fill_(norm.running_mean, rank + 5);
  {
    const DataParallel brief{norm};
  }
  EXPECT_THAT(norm.running_mean.to_vector(), testing::Each(5));
  sum(norm.weight * rank).backward();
  EXPECT_THAT(norm.weight.grad().to_vector(), testing::Each(rank));
}

TEST_F(Replicas, RefuseMisuse) {
  EXPECT_ERROR(DataParallel(alone, group, {.bucket_bytes = 0}), "DataParallel: bucket_bytes");
  if (ranks == 1) return;
  EXPECT_ERROR(DataParallel{model}, "DataParallel: 'last.weight' has another");
}

}  // namespace
}  // namespace stepscope::distributed
