// Every rank runs these on its own GPU, and compares with what it computes alone on the CPU.
#include <stepscope/distributed.hpp>

#include "tests/engine/cuda/on_gpu.h"

namespace stepscope::distributed {
namespace {

using testing::ElementsAre;

struct GpuRanks : OnGpu {
  ProcessGroup group = init();
  int rank = group.rank();
  int ranks = group.world_size();
};

TEST_F(GpuRanks, CollectivesRunInTheOrderOfTheCurrentStream) {
  const Device device = group.local_gpu();
  EXPECT_EQ(device.index(), rank % cuda::device_count());
  const cuda::StreamScope scope{cuda::Stream{device}};

  const Tensor matrix = full({2, 2}, rank + 1, {DType::bf16, device});
  group.all_reduce(select(matrix, 1, 0), ReduceOp::mean);
  group.broadcast(select(matrix, 1, 1), ranks - 1);
  const float middle = (ranks + 1) / 2.0F;
  EXPECT_THAT(matrix.to_vector(), ElementsAre(middle, ranks, middle, ranks));

  const Tensor number = full({}, rank, {.device = device});
  group.all_reduce(number, ReduceOp::max);
  EXPECT_EQ(number.item<int>(), ranks - 1);
}

TEST_F(GpuRanks, TrainAsOneProcessDoesOnAnyStream) {
  struct Network : nn::Module<Network> {
    nn::Sequential used = small_network();
    nn::Linear spare{2, 2};
    nn::Members members() const override { return {{"used", used}, {"spare", spare}}; }
  } alone;
  const Device device = group.local_gpu();
  Network model = copy_on(device, alone);
  if (rank > 0) fill_(model.parameters().front().detach(), 9);
  const DataParallel replica{model, group, {.bucket_bytes = 32}};
  optim::SGD alone_sgd{alone.parameters(), {.learning_rate = 0.1}};
  optim::SGD sgd{model.parameters(), {.learning_rate = 0.1}};

  cuda::Stream previous = cuda::Stream::current(device);
  for (const cuda::Stream& stream : {previous, cuda::Stream{device}, cuda::Stream{device}}) {
    stream.wait(std::exchange(previous, stream));
    const cuda::StreamScope scope{stream};
    const Tensor batch = randn({2 * ranks, 4});
    alone_sgd.zero_grad();
    sgd.zero_grad();
    mean(square(alone.used(batch))).backward();
    mean(square(model.used(to(narrow(batch, 0, 2 * rank, 2), device)))).backward();
    alone_sgd.step();
    sgd.step();
    expect_same_gradients(model, alone);
  }
}

}  // namespace
}  // namespace stepscope::distributed
