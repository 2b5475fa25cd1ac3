#include "collector/cupti/devices.h"

#include <cuda.h>

#include "collector/cupti/libraries.h"

namespace stepscope::cupti {
namespace {

// The first version gives that of the whole GPU for a MIG instance too, and clocks are the GPU's.
std::string uuid_of(const Library& driver, CUdevice device) {
  CUresult (*get_uuid)(CUuuid*, CUdevice) = nullptr;
  CUuuid uuid{};
  if ((!driver.find("cuDeviceGetUuid", get_uuid) && !driver.find("cuDeviceGetUuid_v2", get_uuid)) ||
      get_uuid(&uuid, device) != CUDA_SUCCESS) {
    return {};
  }
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text = "GPU";
  for (int at = 0; const unsigned char byte : uuid.bytes) {
    if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    text += {digits[byte >> 4], digits[byte & 15]};
    ++at;
  }
  return text;
}

}  // namespace

std::vector<Device> list_devices() {
  decltype(&cuDeviceGetCount) get_count = nullptr;
  decltype(&cuDeviceGet) get_device = nullptr;
  decltype(&cuDeviceGetName) get_name = nullptr;
  decltype(&cuDeviceGetAttribute) get_attribute = nullptr;
  decltype(&cuDeviceTotalMem_v2) get_memory = nullptr;
  const Library driver = loaded_library("libcuda");
  int count = 0;
  if (!driver.find("cuDeviceGetCount", get_count) || !driver.find("cuDeviceGet", get_device) ||
      !driver.find("cuDeviceGetName", get_name) ||
      !driver.find("cuDeviceGetAttribute", get_attribute) ||
      !driver.find("cuDeviceTotalMem_v2", get_memory) || get_count(&count) != CUDA_SUCCESS) {
    return {};
  }

  std::vector<Device> devices;
  for (int index = 0; index < count; ++index) {
    CUdevice device = 0;
    char name[256]{};
    std::size_t memory_bytes = 0;
    if (get_device(&device, index) != CUDA_SUCCESS ||
        get_name(name, sizeof name - 1, device) != CUDA_SUCCESS ||
        get_memory(&memory_bytes, device) != CUDA_SUCCESS) {
      return {};
    }
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      return get_attribute(&value, which, device) == CUDA_SUCCESS ? value : 0;
    };
    devices.push_back({name,
                       {.memory_bytes = memory_bytes,
                        .major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                        .minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                        .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                        .threads_per_multiprocessor =
                            attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)},
                       uuid_of(driver, device)});
  }
  return devices;
}

}  // namespace stepscope::cupti
