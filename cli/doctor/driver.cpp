// The driver and its GPUs. The few calls are declared here, so that this builds with no toolkit.
#include <fmt/format.h>

#include <cstdlib>
#include <fstream>

#include "cli/doctor/inquiry.h"
#include "cli/doctor/machine.h"

namespace stepscope::cli::doctor {
namespace {

// From cuda.h.
constexpr int error_stub_library = 34;
constexpr int error_no_device = 100;
constexpr int attribute_capability_major = 75;
constexpr int attribute_capability_minor = 76;

std::string no_gpu() {
  const std::string problem = "the NVIDIA driver shows this process no GPU";
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr ? fmt::format("{} (CUDA_VISIBLE_DEVICES is '{}')", problem, visible)
                            : problem;
}

class DriverApi {
 public:
  DriverApi() : library_{dlopen(file_name, RTLD_NOW | RTLD_LOCAL)} {
    if (library_ != nullptr) return;
    const std::string_view reason = dlerror();
    throw std::runtime_error{
        reason.starts_with(file_name)
            ? fmt::format("no NVIDIA driver is installed ({} was not found)", file_name)
            : fmt::format("the NVIDIA driver does not load: {}", reason)};
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const int status = find_function<int(Arguments...)>(library_, name)(arguments...);
    if (status != 0) throw std::runtime_error{explain(name, status)};
  }

 private:
  static constexpr const char* file_name = "libcuda.so.1";

  std::string explain(const char* name, int status) const {
    if (status == error_stub_library) {
      return fmt::format("{} is the toolkit's stub; take its folder off LD_LIBRARY_PATH",
                         file_name);
    }
    if (status == error_no_device) return no_gpu();
    const char* text = nullptr;
    find_function<int(int, const char**)>(library_, "cuGetErrorString")(status, &text);
    return fmt::format("the NVIDIA driver fails in {}: {} (error {})", name,
                       text != nullptr ? text : "unknown", status);
  }

  void* library_;
};

void tell_gpu(const DriverApi& api, int index, const Tell& tell) {
  int device = 0;
  char name[256]{};
  int major = 0;
  int minor = 0;
  std::size_t bytes = 0;
  api.call("cuDeviceGet", &device, index);
  api.call("cuDeviceGetName", &name[0], static_cast<int>(sizeof name - 1), device);
  api.call("cuDeviceGetAttribute", &major, attribute_capability_major, device);
  api.call("cuDeviceGetAttribute", &minor, attribute_capability_minor, device);
  api.call("cuDeviceTotalMem_v2", &bytes, device);
  tell({fmt::format("capability {}", index), std::to_string(10 * major + minor)});
  tell({fmt::format("bytes {}", index), std::to_string(bytes)});
  tell({fmt::format("name {}", index), name});
}

void ask_driver(const Tell& tell) {
  const DriverApi api;
  int version = 0;
  api.call("cuDriverGetVersion", &version);
  tell({"cuda", std::to_string(version)});
  api.call("cuInit", 0U);
  int count = 0;
  api.call("cuDeviceGetCount", &count);
  if (count == 0) throw std::runtime_error{no_gpu()};
  for (int index = 0; index < count; ++index) tell_gpu(api, index, tell);
}

}  // namespace

Driver examine_driver(std::chrono::seconds timeout) {
  const Answer answer = inquire("the NVIDIA driver", timeout, ask_driver);
  Driver driver{.cuda_version = answer.number("cuda"),
                .problem = answer.problem,
                .is_broken = answer.is_cut_short};
  std::ifstream{"/sys/module/nvidia/version"} >> driver.version;
  for (int index = 0; !answer.text(fmt::format("name {}", index)).empty(); ++index) {
    driver.gpus.push_back({.name = answer.text(fmt::format("name {}", index)),
                           .capability = answer.number(fmt::format("capability {}", index)),
                           .memory_bytes = answer.number(fmt::format("bytes {}", index))});
  }
  return driver;
}

std::string cuda_version_text(std::int64_t version) {
  return version > 0 ? fmt::format("{}.{}", version / 1000, version % 1000 / 10) : "";
}

}  // namespace stepscope::cli::doctor
