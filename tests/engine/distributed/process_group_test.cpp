// Every rank of a world of any size runs these.
#include <stepscope/distributed.hpp>
#include <stepscope/ops.hpp>

#include <algorithm>

#include "tests/engine/expect_error.h"

namespace stepscope::distributed {
namespace {

using testing::Each;
using testing::ElementsAre;

struct Collectives : testing::Test {
  ProcessGroup group = init();
  int rank = group.rank();
  int ranks = group.world_size();
};

TEST_F(Collectives, ReduceEveryDtype) {
  for (const DType dtype : {DType::f32, DType::bf16, DType::f16, DType::i64, DType::u8}) {
    const auto reduced = [&](ReduceOp op) {
      const Tensor values = full({3}, rank + 1, {.dtype = dtype});
      group.all_reduce(values, op);
      return values.to_vector();
    };
    EXPECT_THAT(reduced(ReduceOp::sum), Each(ranks * (ranks + 1) / 2));
    EXPECT_THAT(reduced(ReduceOp::min), Each(1));
    EXPECT_THAT(reduced(ReduceOp::max), Each(ranks));
    if (!is_floating(dtype)) continue;
    EXPECT_THAT(reduced(ReduceOp::mean), Each((ranks + 1) / 2.0));
  }
}

TEST_F(Collectives, TheSumOfBooleansIsWhetherAnyIsSet) {
  const Tensor flags = tensor({0, 1, rank == 0 ? 1.0 : 0.0}, {3}, {.dtype = DType::boolean});
  group.all_reduce(flags);
  EXPECT_THAT(flags.to_vector(), ElementsAre(0, 1, 1));
}

TEST_F(Collectives, AMeanOfHalvesDoesNotOverflowOnTheWay) {
  const Tensor large = full({}, 60000, {.dtype = DType::f16});
  group.all_reduce(large, ReduceOp::mean);
  EXPECT_EQ(large.item(), 60000);
}

TEST_F(Collectives, WriteThroughViewsAndNowhereElse) {
  const Tensor table = full({2, 3}, rank, {.dtype = DType::f32});
  group.all_reduce(select(table, 1, 0), ReduceOp::min);
  group.broadcast(select(table, 1, 2), ranks - 1);
  EXPECT_THAT(table.to_vector(), ElementsAre(0, rank, ranks - 1, 0, rank, ranks - 1));
}

TEST_F(Collectives, TakeEmptyTensorsAndLeaves) {
  group.all_reduce(empty({0, 4}));
  const Tensor leaf = ones({2}, {.requires_grad = true});
  group.all_reduce(leaf);
  group.barrier();
  EXPECT_THAT(leaf.to_vector(), Each(ranks));
  EXPECT_TRUE(leaf.is_leaf());
}

TEST_F(Collectives, MisuseThrowsAndLeavesTheGroupWorking) {
  EXPECT_ERROR(group.broadcast(ones({1}), ranks), "broadcast: there is no rank");
  EXPECT_ERROR(group.all_reduce(arange(3), ReduceOp::mean), "all_reduce: the mean needs");
  EXPECT_ERROR(group.all_reduce({}), "all_reduce: the tensor is undefined");
  EXPECT_ERROR(group.set_timeout(std::chrono::seconds{0}), "set_timeout: 0 s");
  EXPECT_NO_THROW(group.barrier());
}

TEST_F(Collectives, RanksShareTheProcessors) {
  const Tensor threads = full({}, group.threads_per_rank());
  EXPECT_GE(threads.item<int>(), 1);
  group.all_reduce(threads);
  EXPECT_LE(threads.item<int>(), std::max(get_num_threads(), ranks));
}

}  // namespace
}  // namespace stepscope::distributed
