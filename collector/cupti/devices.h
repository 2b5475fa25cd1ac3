#pragma once

#include <string>
#include <vector>

#include "collector/probe/spool/gpu_records.h"

namespace stepscope::cupti {

struct Device {
  std::string name;
  spool::DeviceDetail detail{};
  std::string uuid;  // As NVML spells it. Empty if the driver does not tell.
};

// The GPUs that the program sees, by their CUDA index. None until it has started the driver, which
// this never does. Nor does it make a context.
std::vector<Device> list_devices();

}  // namespace stepscope::cupti
