#include "engine/backend/registry.h"

#include <array>
#include <mutex>

#include "engine/cpu/cpu_backend.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/segment_pool.h"
#include "engine/gpu/streams.h"
#include "engine/memory/size_class_pool.h"

namespace stepscope::engine {
namespace {

struct Devices {
  cpu::CpuBackend backend;
  Allocator allocator{Device::cpu(), std::make_unique<SizeClassPool>(backend)};
  Allocator meta_allocator{Device::meta(), nullptr};
  std::array<std::once_flag, gpu::max_devices> gpu_is_known;
  std::array<std::unique_ptr<Allocator>, gpu::max_devices> gpu_allocators;
};

Devices& devices() {
  // Never destroyed, because tensors in static storage may outlive any static made here.
  static auto* const all = new Devices;
  return *all;
}

Allocator& gpu_allocator(Device device) {
  gpu::expect_available(device);
  std::unique_ptr<Allocator>& allocator = devices().gpu_allocators[device.index()];
  std::call_once(devices().gpu_is_known[device.index()], [&] {
    allocator = std::make_unique<Allocator>(
        device, std::make_unique<gpu::SegmentPool>(gpu::SegmentPool::Kind::device, device.index()));
  });
  return *allocator;
}

}  // namespace

Backend& backend_for(Device device) {
  if (device.is_cpu()) return devices().backend;
  gpu::expect_available(device);
  return gpu::runtime().backend_on(gpu::current_queue(device));
}

Allocator& allocator_for(Device device) {
  if (device.is_cuda()) return gpu_allocator(device);
  return device.is_meta() ? devices().meta_allocator : devices().allocator;
}

}  // namespace stepscope::engine
