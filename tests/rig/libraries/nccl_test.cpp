#include <gmock/gmock.h>
#include <nccl.h>

#include <functional>
#include <thread>

#include "tests/rig/libraries/device_array.h"

namespace stepscope::rig {
namespace {

using testing::ElementsAre;

// Threads stand in for processes: each maps the ranks' file for itself.
void in_two_ranks(const std::function<void(int rank, ncclUniqueId)>& body) {
  ncclUniqueId id{};
  ASSERT_EQ(ncclGetUniqueId(&id), ncclSuccess);
  const std::jthread other{body, 1, id};
  body(0, id);
}

TEST(Nccl, ReducesAndBroadcasts) {
  in_two_ranks([](int rank, ncclUniqueId id) {
    ASSERT_EQ(cudaSetDevice(rank), cudaSuccess);
    ncclComm_t communicator = nullptr;
    ASSERT_EQ(ncclCommInitRank(&communicator, 2, id, rank), ncclSuccess);
    const DeviceArray<> reals{{1.0F + rank, 10.0F * rank}};
    const DeviceArray<std::int64_t> integers{{-5 * rank, 7 + rank}};
    ncclGroupStart();
    ncclAllReduce(reals.data(), reals.data(), 2, ncclFloat, ncclAvg, communicator, nullptr);
    ncclAllReduce(integers.data(), integers.data(), 1, ncclInt64, ncclMin, communicator, nullptr);
    ncclBroadcast(integers.data() + 1, integers.data() + 1, 8, ncclUint8, 1, communicator, nullptr);
    EXPECT_EQ(ncclGroupEnd(), ncclSuccess);
    EXPECT_THAT(reals.read(), ElementsAre(1.5, 5));
    EXPECT_THAT(integers.read(), ElementsAre(-5, 8));

    float host = 0;
    EXPECT_EQ(ncclAllReduce(&host, &host, 1, ncclFloat, ncclSum, communicator, nullptr),
              ncclInvalidArgument);
    EXPECT_EQ(ncclCommDestroy(communicator), ncclSuccess);
  });
}

TEST(Nccl, RefusesTwoRanksOnOneGpu) {
  in_two_ranks([](int rank, ncclUniqueId id) {
    ncclComm_t communicator = nullptr;
    EXPECT_EQ(ncclCommInitRank(&communicator, 2, id, rank), ncclInvalidUsage);
  });
}

}  // namespace
}  // namespace stepscope::rig
