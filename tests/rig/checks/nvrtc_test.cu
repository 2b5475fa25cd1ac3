#include <nvrtc.h>

#include "tests/rig/checks/support.h"

namespace stepscope::rig {
namespace {

std::vector<char> cubin_for(const char* architecture) {
  const char* text = R"(
    #include "factor.h"
    extern "C" __global__ void scale(float* values, double offset) {
      values[threadIdx.x] = factor * __shfl_xor_sync(3, threadIdx.x, 1) + expf(0) + offset;
    })";
  const char* header = "constexpr float factor = 10;";
  const char* header_name = "factor.h";
  nvrtcProgram program = nullptr;
  EXPECT_EQ(nvrtcCreateProgram(&program, text, "scale.cu", 1, &header, &header_name),
            NVRTC_SUCCESS);
  EXPECT_EQ(nvrtcCompileProgram(program, 1, &architecture), NVRTC_SUCCESS);
  std::size_t bytes = 0;
  EXPECT_EQ(nvrtcGetCUBINSize(program, &bytes), NVRTC_SUCCESS);
  std::vector<char> cubin(bytes);
  EXPECT_EQ(nvrtcGetCUBIN(program, cubin.data()), NVRTC_SUCCESS);
  EXPECT_EQ(nvrtcDestroyProgram(&program), NVRTC_SUCCESS);
  return cubin;
}

cudaError_t load(cudaLibrary_t& library, const std::vector<char>& cubin) {
  return cudaLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
}

TEST(GeneratedKernels, RunFromTheirCubins) {
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  EXPECT_OK(load(library, cubin_for("-arch=sm_80")));
  EXPECT_EQ(cudaLibraryGetKernel(&kernel, library, "absent"), cudaErrorSymbolNotFound);
  EXPECT_OK(cudaLibraryGetKernel(&kernel, library, "scale"));
  float* values = on_device(2);
  EXPECT_OK(launch(kernel, {1, 2}, values, 0.5));
  EXPECT_THAT(download(values, 2), testing::ElementsAre(11.5, 1.5));
}

TEST(GeneratedKernels, MustSuitTheDevice) {
  cudaLibrary_t library = nullptr;
  EXPECT_EQ(load(library, cubin_for("-arch=sm_90")), cudaErrorNoKernelImageForDevice);
}

}  // namespace
}  // namespace stepscope::rig
