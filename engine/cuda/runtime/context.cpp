#include "engine/cuda/context.h"

#include <cuda_runtime_api.h>
#include <fmt/ranges.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "engine/cuda/check.h"
#include "engine/cuda/runtime/architectures.h"
#include "engine/cuda/runtime/devices.h"

namespace stepscope::engine::cuda {
namespace {

struct OpenDevice {
  std::atomic<bool> is_open = false;
  Gpu gpu;
  IndexFault* fault = nullptr;
  IndexFault* fault_for_kernels = nullptr;
};

int device_count = 0;
gpu::EngineServices engine_services{};
std::array<OpenDevice, gpu::max_devices> devices;
std::mutex devices_mutex;

thread_local gpu::Queue kernel_queue;
thread_local bool has_context = false;

int attribute(cudaDeviceAttr name, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, name, device), "cudaDeviceGetAttribute");
  return value;
}

void warn_unless_built_for(const Gpu& gpu) {
  constexpr std::array built{STEPSCOPE_CUDA_ARCHITECTURES};
  const Fit fit = fit_of(gpu.capability, built);
  if (fit == Fit::machine_code) return;
  const std::string warning = fmt::format(
      "stepscope: cuda:{} is an sm_{}, and this build has kernels for sm_{} only, so {}. Add {} to "
      "STEPSCOPE_CUDA_ARCHITECTURES and build again.\n",
      gpu.index, gpu.capability, fmt::join(built, ", sm_"),
      fit == Fit::none ? "they cannot run on it"
                       : "the driver must compile them first, which is slow",
      gpu.capability);
  std::fputs(warning.c_str(), stderr);
}

void open(OpenDevice& device, int index) {
  const std::scoped_lock lock{devices_mutex};
  if (device.is_open) return;
  device.gpu = {.index = index,
                .capability = 10 * attribute(cudaDevAttrComputeCapabilityMajor, index) +
                              attribute(cudaDevAttrComputeCapabilityMinor, index),
                .multiprocessors = attribute(cudaDevAttrMultiProcessorCount, index)};
  warn_unless_built_for(device.gpu);

  void* memory = nullptr;
  check(cudaHostAlloc(&memory, sizeof(IndexFault), cudaHostAllocMapped), "cudaHostAlloc");
  device.fault = new (memory) IndexFault{};
  void* mapped = nullptr;
  check(cudaHostGetDevicePointer(&mapped, memory, 0), "cudaHostGetDevicePointer");
  device.fault_for_kernels = static_cast<IndexFault*>(mapped);
  device.is_open = true;
}

// The program may have chosen another device itself, so only CUDA knows.
bool is_current(int device) {
  if (!has_context) return false;
  if (device_count == 1) return true;
  int current = 0;
  check(cudaGetDevice(&current), "cudaGetDevice");
  return current == device;
}

}  // namespace

void start_devices(int count, const gpu::EngineServices& services) {
  device_count = count;
  engine_services = services;
}

void select_device(int device) {
  if (!is_current(device)) check(cudaSetDevice(device), "cudaSetDevice");
  has_context = true;
  if (!devices[device].is_open) open(devices[device], device);
}

void select_queue(gpu::Queue queue) {
  select_device(queue.device);
  kernel_queue = queue;
}

void throw_any_index_fault(int device) {
  IndexFault& shared = *devices[device].fault;
  if (std::atomic_ref{shared.raised}.load() == 0) return;
  const std::scoped_lock lock{devices_mutex};
  const IndexFault fault = std::exchange(shared, {});
  if (fault.raised == 0) return;
  throw std::out_of_range{fmt::format(
      "in an earlier operator on cuda:{}, index {} is out of range for dim {} of size {}", device,
      fault.index, fault.dim, fault.size)};
}

const Gpu& current_gpu() { return devices[kernel_queue.device].gpu; }

cudaStream_t current_stream() { return kernel_queue.stream; }

std::shared_ptr<std::byte> scratch(std::int64_t bytes) {
  // To make room, the allocator may turn to other streams.
  const gpu::Queue queue = kernel_queue;
  std::shared_ptr<std::byte> memory = engine_services.scratch(queue.device, bytes);
  kernel_queue = queue;
  return memory;
}

IndexFault* index_fault() { return devices[kernel_queue.device].fault_for_kernels; }

}  // namespace stepscope::engine::cuda
