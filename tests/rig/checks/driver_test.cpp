#include <cuda.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

namespace {

void start_twice() {
  setenv("CUDA_INJECTION64_PATH", INJECTED_LIBRARY, 1);
  int count = 0;
  std::fprintf(stderr, "%d", cuDeviceGetCount(&count));
  cudaGetDeviceCount(&count);
  cuInit(0);
  std::fprintf(stderr, "%d", cuDeviceGetCount(&count));
  std::_Exit(0);
}

TEST(DriverDeathTest, InjectsOnceWhenCudaStarts) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(start_twice(), testing::ExitedWithCode(0), R"(^3\[injected\]0$)");
}

TEST(Driver, DescribesItsDevices) {
  ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
  char name[32]{};
  int major = 0;
  EXPECT_EQ(cuDeviceGetName(name, sizeof name, 1), CUDA_SUCCESS);
  EXPECT_EQ(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 1),
            CUDA_SUCCESS);
  EXPECT_STREQ(name, "host rig");
  EXPECT_EQ(major, 8);
  EXPECT_EQ(cuDeviceGetName(name, sizeof name, 2), CUDA_ERROR_INVALID_DEVICE);
}

}  // namespace
