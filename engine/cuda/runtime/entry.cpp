// What the plug-in exports.
#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <fmt/ranges.h>
#include <nccl.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "engine/cuda/runtime/devices.h"
#include "engine/cuda/runtime/plug_in.h"

namespace stepscope::engine::cuda {
namespace {

std::string cuda_version(int number) {
  return fmt::format("{}.{}", number / 1000, number % 1000 / 10);
}

std::string library_version(std::size_t number) {
  return fmt::format("{}.{}.{}", number / 10000, number % 10000 / 100, number % 100);
}

std::string why_no_gpu(cudaError_t status) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0 ||
      status == cudaErrorStubLibrary) {
    return "no NVIDIA driver is installed";
  }
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the NVIDIA driver supports CUDA {}, and this build needs {}",
                       cuda_version(driver), CUDART_VERSION / 1000);
  }
  if (status == cudaSuccess || status == cudaErrorNoDevice) {
    return "the NVIDIA driver shows this process no GPU";
  }
  return fmt::format("the NVIDIA driver does not start ({})", cudaGetErrorString(status));
}

std::string describe() {
  constexpr std::array built{STEPSCOPE_CUDA_ARCHITECTURES};
  const std::string unknown = "unknown";
  // Without a driver the runtime cannot tell its own version.
  int runtime = 0;
  if (cudaRuntimeGetVersion(&runtime) != cudaSuccess) runtime = CUDART_VERSION;
  int major = 0;
  int minor = 0;
  const bool knows_nvrtc = nvrtcVersion(&major, &minor) == NVRTC_SUCCESS;
  int nccl = 0;
  const bool knows_nccl = ncclGetVersion(&nccl) == ncclSuccess;
  return fmt::format(
      "architectures: {}\nCUDA runtime: {}\ncuBLASLt: {}\ncuDNN: {}\nNVRTC: {}\nNCCL: {}\n",
      fmt::join(built, " "), cuda_version(runtime), library_version(cublasLtGetVersion()),
      library_version(cudnnGetVersion()),
      knows_nvrtc ? fmt::format("{}.{}", major, minor) : unknown,
      knows_nccl ? library_version(nccl) : unknown);
}

}  // namespace

// For `stepscope doctor`: lines of "NAME: VALUE". It needs no driver.
extern "C" [[gnu::visibility("default")]] const char* stepscope_cuda_describe_1() {
  static const std::string text = describe();
  return text.c_str();
}

Backend& CudaRuntime::backend_on(gpu::Queue queue) {
  select_queue(queue);
  return backend_;
}

}  // namespace stepscope::engine::cuda

namespace stepscope::engine::gpu {

Runtime* stepscope_cuda_runtime_1(const EngineServices* services) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) throw std::runtime_error{cuda::why_no_gpu(status)};
  cuda::start_devices(count, *services);
  // Never destroyed, like the allocators that use it.
  static auto* const runtime = new cuda::CudaRuntime{std::min(count, max_devices)};
  return runtime;
}

}  // namespace stepscope::engine::gpu
