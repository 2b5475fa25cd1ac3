#include <stepscope/device.hpp>

#include <charconv>

#include "engine/core/errors.h"

namespace stepscope {

Device::Device(std::string_view name) {
  if (name == "cpu") return;
  type_ = name == "meta" ? DeviceType::meta : DeviceType::cuda;
  if (name == "meta" || name == "cuda") return;
  constexpr std::string_view prefix = "cuda:";
  if (name.starts_with(prefix)) {
    const char* const last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + prefix.size(), last, index_);
    if (error == std::errc{} && end == last && index_ >= 0) return;
  }
  engine::fail("Device", "'{}' is not cpu, meta, cuda or cuda:N", name);
}

std::string to_string(Device device) {
  if (device.is_meta()) return "meta";
  return device.is_cpu() ? "cpu" : "cuda:" + std::to_string(device.index());
}

}  // namespace stepscope
