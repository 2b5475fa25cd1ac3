#pragma once

#include <cuda_runtime.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <vector>

#define EXPECT_OK(call) EXPECT_EQ(call, cudaSuccess)

// A kernel's failure lasts as long as the process, so the statement runs in a new one.
#define EXPECT_FAULT(statement, status, reason)                                     \
  GTEST_FLAG_SET(death_test_style, "threadsafe");                                   \
  EXPECT_EXIT((statement, std::_Exit(cudaDeviceSynchronize() == (status) ? 0 : 1)), \
              testing::ExitedWithCode(0), reason)

namespace stepscope::rig {

// The tests are short, and free only what they mean to.
inline float* on_device(std::size_t count) {
  float* memory = nullptr;
  EXPECT_OK(cudaMalloc(&memory, count * sizeof(float)));
  return memory;
}

inline float* pinned(float value) {
  float* memory = nullptr;
  EXPECT_OK(cudaMallocHost(&memory, sizeof(float)));
  *memory = value;
  return memory;
}

inline std::vector<float> download(const float* memory, std::size_t count = 1) {
  std::vector<float> values(count);
  EXPECT_OK(cudaMemcpy(values.data(), memory, count * sizeof(float), cudaMemcpyDeviceToHost));
  return values;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream = nullptr;
  EXPECT_OK(cudaStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline cudaEvent_t recorded(cudaStream_t stream) {
  cudaEvent_t event = nullptr;
  EXPECT_OK(cudaEventCreate(&event));
  EXPECT_OK(cudaEventRecord(event, stream));
  return event;
}

struct Launch {
  dim3 blocks;
  dim3 threads;
  cudaStream_t stream = nullptr;
};

template <class Kernel, class... Arguments>
cudaError_t launch(Kernel kernel, Launch where, Arguments... arguments) {
  const cudaLaunchConfig_t config{where.blocks, where.threads, 0, where.stream};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

inline __global__ void fill(float* values, float value) {
  values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

inline __global__ void add(const float* source, float* target) { *target += *source; }

}  // namespace stepscope::rig
