#include <unistd.h>

#include "tests/rig/checks/support.h"

namespace stepscope::rig {
namespace {

using testing::ElementsAre;

TEST(MemoryDeathTest, TheHostCannotTouchDeviceMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  float* memory = on_device(1);
  EXPECT_OK(launch(fill, {1, 1}, memory, 1));
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_DEATH(*static_cast<volatile float*>(memory) = 2, "the host touched device memory");
}

TEST(MemoryDeathTest, AForkedChildCannotUseCuda) {
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_OK(cudaFree(nullptr));
  EXPECT_EXIT(_exit(cudaFree(nullptr)), testing::ExitedWithCode(cudaErrorInitializationError), "");
}

TEST(Memory, RunsOutAndRecovers) {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  EXPECT_OK(cudaMemGetInfo(&free_bytes, &total_bytes));
  void* all = nullptr;
  void* more = nullptr;
  EXPECT_OK(cudaMalloc(&all, free_bytes));
  EXPECT_EQ(cudaMalloc(&more, 1), cudaErrorMemoryAllocation);
  EXPECT_STREQ(cudaGetErrorString(cudaGetLastError()), "out of memory");
  EXPECT_OK(cudaFree(all));
  EXPECT_OK(cudaMalloc(&more, 1));
  EXPECT_EQ(cudaFree(all), cudaErrorInvalidValue);
}

TEST(Memory, BadCopiesAreRefused) {
  float host[2]{};
  float* memory = on_device(1);
  EXPECT_EQ(cudaMemcpy(memory, host, 8, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpy(memory, host, 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemset(host, 0, 4), cudaErrorInvalidValue);
}

TEST(Memory, PageableMemoryIsReadAtOnceAndPinnedMemoryLater) {
  float* memory = on_device(3);
  float pageable = 1;
  float registered = 1;
  EXPECT_OK(cudaHostRegister(&registered, sizeof(float), cudaHostRegisterDefault));
  float* target = memory;
  for (float* source : {&pageable, pinned(1), &registered}) {
    EXPECT_OK(cudaMemcpyAsync(target++, source, sizeof(float), cudaMemcpyDefault));
    *source = 2;
  }
  EXPECT_THAT(download(memory, 3), ElementsAre(1, 2, 2));
  EXPECT_OK(cudaHostUnregister(&registered));
}

float* on_second_device() {
  EXPECT_OK(cudaSetDevice(1));
  float* memory = on_device(1);
  EXPECT_OK(cudaSetDevice(0));
  return memory;
}

TEST(Devices, PeersCopyToEachOther) {
  float* near = on_device(1);
  float* far = on_second_device();
  EXPECT_OK(launch(fill, {1, 1}, near, 7));
  EXPECT_OK(cudaMemcpyPeerAsync(far, 1, near, 0, sizeof(float)));
  EXPECT_THAT(download(far), ElementsAre(7));
  EXPECT_EQ(cudaSetDevice(2), cudaErrorInvalidDevice);
}

TEST(Devices, AStreamLaunchesOnlyOnItsOwn) {
  EXPECT_OK(cudaSetDevice(1));
  cudaStream_t far = new_stream();
  EXPECT_OK(cudaSetDevice(0));
  EXPECT_EQ(launch(fill, {1, 1, far}, on_device(1), 1), cudaErrorInvalidResourceHandle);
}

TEST(DevicesDeathTest, AKernelCannotTouchThePeersMemory) {
  EXPECT_FAULT(launch(fill, {1, 1}, on_second_device(), 1), cudaErrorIllegalAddress, "not its own");
}

}  // namespace
}  // namespace stepscope::rig
