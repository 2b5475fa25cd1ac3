// Right kernels give right results, and each planted bug is caught.
#include <algorithm>
#include <cstring>

#include "tests/rig/checks/support.h"

namespace stepscope::rig {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

template <bool HasBarrier>
__global__ void __launch_bounds__(128) sum_thread_numbers(float* sums) {
  __shared__ float of_warp[4];
  auto sum = static_cast<float>(threadIdx.x);
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
  if (HasBarrier) __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = of_warp[0] + of_warp[1] + of_warp[2] + of_warp[3];
}

TEST(Kernels, ReduceThroughShufflesAndSharedMemory) {
  float* sums = on_device(3);
  EXPECT_OK(launch(sum_thread_numbers<true>, {3, 128}, sums));
  EXPECT_THAT(download(sums, 3), Each(127 * 64));
}

TEST(Kernels, AMissingBarrierReadsPoison) {
  float* sums = on_device(3);
  EXPECT_OK(launch(sum_thread_numbers<false>, {3, 128}, sums));
  EXPECT_THAT(download(sums, 3), ElementsAre(IsNan(), testing::_, IsNan()));
}

__global__ void count_visits(float* counts) {
  const unsigned block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  atomicAdd(&counts[block * blockDim.x * blockDim.y * blockDim.z + thread], 1);
}

TEST(Kernels, EveryThreadOfThreeDimensionsRunsOnce) {
  float* counts = on_device(24 * 60);
  EXPECT_OK(cudaMemset(counts, 0, sizeof(float) * 24 * 60));
  EXPECT_OK(launch(count_visits, {{2, 3, 4}, {5, 4, 3}}, counts));
  EXPECT_THAT(download(counts, 24 * 60), Each(1));
}

__global__ void report_lane_13(float* seen) {
  const auto lane = static_cast<float>(threadIdx.x);
  if (threadIdx.x >= 16) return;
  const float all[]{__shfl_sync(0xffff, lane, 2, 8),
                    __shfl_up_sync(0xffff, lane, 2, 4),
                    __shfl_down_sync(0xffff, lane, 2, 4),
                    __shfl_xor_sync(0xffff, lane, 8, 8),
                    static_cast<float>(__ballot_sync(0xffff, threadIdx.x % 8 == 1)),
                    __shfl_down_sync(0xffff, lane, 4)};
  if (threadIdx.x == 13) std::ranges::copy(all, seen);
}

TEST(Kernels, ShufflesKeepToTheirSegmentsAndAnAbsentLaneGivesPoison) {
  float* seen = on_device(6);
  EXPECT_OK(launch(report_lane_13, {1, 32}, seen));
  EXPECT_THAT(download(seen, 6), ElementsAre(10, 13, 15, 5, 0x202, IsNan()));
}

TEST(Kernels, OversizedAndEmptyLaunchesAreRefused) {
  for (const Launch where : {Launch{1, 1025}, Launch{1, {64, 32}}, Launch{1, {1, 1, 65}},
                             Launch{{1, 65536}, 1}, Launch{0, 1}}) {
    EXPECT_EQ(launch(fill, where, nullptr, 0), cudaErrorInvalidConfiguration);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  }
  EXPECT_OK(cudaGetLastError());
  EXPECT_OK(cudaDeviceSynchronize());
}

TEST(Kernels, UninitialisedMemoryIsNotANumber) {
  float* sum = pinned(0);
  EXPECT_OK(launch(add, {1, 1}, on_device(1), sum));
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_THAT(*sum, IsNan());
}

TEST(KernelsDeathTest, Overrun) {
  EXPECT_FAULT(launch(fill, {1, 65}, on_device(64), 1), cudaErrorIllegalAddress,
               "fill.* beyond the bounds");
  // This one stops short of the guard page.
  EXPECT_FAULT(launch(fill, {1, 11}, on_device(10), 1), cudaErrorIllegalAddress,
               "beyond the bounds");
}

float* freed() {
  float* memory = on_device(1);
  EXPECT_OK(cudaFree(memory));
  return memory;
}

TEST(KernelsDeathTest, UseAfterFree) {
  EXPECT_FAULT(launch(fill, {1, 1}, freed(), 1), cudaErrorIllegalAddress, "freed memory");
}

struct Pair {
  float* used;
  float* unused;
};

__global__ void clear_used(Pair pair) { *pair.used = 0; }

TEST(KernelsDeathTest, HostPointerAsArgument) {
  std::vector<float> host(1);
  EXPECT_FAULT(launch(fill, {1, 1}, host.data(), 1), cudaErrorIllegalAddress, "pageable");
  EXPECT_FAULT(launch(clear_used, {1, 1}, Pair{host.data()}), cudaErrorIllegalAddress, "pageable");
  EXPECT_FAULT(launch(clear_used, {1, 1}, Pair{on_device(1), host.data()}), cudaSuccess, "");
}

struct Padded {
  char flag;
  float* target;
};

__global__ void store_flag(const __grid_constant__ Padded padded) { *padded.target = padded.flag; }

TEST(Kernels, StalePaddingIsNotTakenForAHostPointer) {
  Padded padded{0, on_device(1)};
  const void* stale = &padded;
  std::memcpy(&padded, static_cast<const void*>(&stale), sizeof stale);
  padded.flag = 7;
  EXPECT_OK(launch(store_flag, {1, 1}, padded));
  EXPECT_THAT(download(padded.target), ElementsAre(7));
}

__global__ void copy_four(float* values) {
  *reinterpret_cast<float4*>(values + 4) = *reinterpret_cast<float4*>(values);
}

TEST(KernelsDeathTest, MisalignedVector) {
  EXPECT_FAULT(launch(copy_four, {1, 1}, on_device(9) + 1), cudaErrorMisalignedAddress,
               "misaligned");
}

__global__ void diverge(int how) {
  if (threadIdx.x < 16)
    __syncthreads();
  else if (how == 1)
    __syncthreads_count(1);
  else if (how == 2)
    __syncwarp();
}

TEST(KernelsDeathTest, DivergentBarrier) {
  EXPECT_FAULT(launch(diverge, {1, 32}, 0), cudaErrorLaunchFailure, "only some threads");
  EXPECT_FAULT(launch(diverge, {1, 32}, 1), cudaErrorLaunchFailure, "only some threads");
  EXPECT_FAULT(launch(diverge, {1, 32}, 2), cudaErrorLaunchFailure, "never come");
}

void allocate_after_a_fault() {
  launch(fill, {1, 1}, freed(), 1);
  cudaStreamSynchronize(nullptr);
  cudaGetLastError();
  void* memory = nullptr;
  if (cudaMalloc(&memory, 1) != cudaErrorIllegalAddress) std::abort();
}

TEST(KernelsDeathTest, AFaultIsSticky) {
  EXPECT_FAULT(allocate_after_a_fault(), cudaErrorIllegalAddress, "freed memory");
}

}  // namespace
}  // namespace stepscope::rig
