// The part of NVML's binary interface that we use, so that building needs no CUDA toolkit.
// tests/collector/machine/nvml_layout.cpp holds it against the toolkit's own header.
#pragma once

#include <cstdint>
#include <type_traits>

namespace stepscope::machine::nvml {

constexpr const char* library_name = "libnvidia-ml.so.1";

using Result = int;
using Device = void*;
using Sample = void*;

constexpr Result success = 0;
constexpr unsigned init_without_attaching = 2;  // GPUs are then attached only when asked for.

constexpr int sm_clock = 1;
constexpr int memory_clock = 2;
constexpr int die_temperature = 0;

constexpr unsigned power_cap_ns_field = 74;
constexpr unsigned old_thermal_ns_field = 75;
constexpr unsigned energy_mj_field = 83;
// In older drivers, the numbers of these three stand for other things.
constexpr int first_cuda_with_reason_fields = 13010;
constexpr unsigned software_thermal_ns_field = 269;
constexpr unsigned hardware_thermal_ns_field = 270;
constexpr unsigned power_brake_ns_field = 271;
constexpr int unsigned_long_type = 2;
constexpr int unsigned_long_long_type = 3;

struct Field {
  unsigned id = 0;
  unsigned scope = 0;
  long long timestamp = 0;
  long long latency_us = 0;
  int type = 0;
  Result result = -1;
  std::uint64_t value = 0;
};

constexpr unsigned gpm_version = 1;
constexpr unsigned sm_activity_metric = 2;
constexpr unsigned tensor_activity_metric = 5;
constexpr unsigned memory_activity_metric = 10;

struct GpmSupport {
  unsigned version = gpm_version;
  unsigned is_supported = 0;
};

struct Metric {
  unsigned id = 0;
  Result result = -1;
  double value = 0;
  const char* names[3]{};
};

struct Metrics {
  unsigned version = gpm_version;
  unsigned count = 0;
  Sample earlier = nullptr;
  Sample later = nullptr;
  Metric metrics[1024];  // NVML's own array gets longer with each release.
};

// Each function's name here, its name in the library, and its type.
#define STEPSCOPE_NVML_FUNCTIONS(ROW)                                                              \
  ROW(init, nvmlInitWithFlags, Result(unsigned))                                                   \
  ROW(shut_down, nvmlShutdown, Result())                                                           \
  ROW(error_text, nvmlErrorString, const char*(Result))                                            \
  ROW(cuda_version, nvmlSystemGetCudaDriverVersion, Result(int*))                                  \
  ROW(device_at, nvmlDeviceGetHandleByIndex_v2, Result(unsigned, Device*))                         \
  ROW(find_device, nvmlDeviceGetHandleByUUID, Result(const char*, Device*))                        \
  ROW(clock, nvmlDeviceGetClockInfo, Result(Device, int, unsigned*))                               \
  ROW(max_clock, nvmlDeviceGetMaxClockInfo, Result(Device, int, unsigned*))                        \
  ROW(reasons, nvmlDeviceGetCurrentClocksEventReasons, Result(Device, unsigned long long*))        \
  ROW(old_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, Result(Device, unsigned long long*)) \
  ROW(temperature, nvmlDeviceGetTemperature, Result(Device, int, unsigned*))                       \
  ROW(power, nvmlDeviceGetPowerUsage, Result(Device, unsigned*))                                   \
  ROW(power_limit, nvmlDeviceGetEnforcedPowerLimit, Result(Device, unsigned*))                     \
  ROW(power_limits, nvmlDeviceGetPowerManagementLimitConstraints,                                  \
      Result(Device, unsigned*, unsigned*))                                                        \
  ROW(fields, nvmlDeviceGetFieldValues, Result(Device, int, Field*))                               \
  ROW(gpm_support, nvmlGpmQueryDeviceSupport, Result(Device, GpmSupport*))                         \
  ROW(new_sample, nvmlGpmSampleAlloc, Result(Sample*))                                             \
  ROW(free_sample, nvmlGpmSampleFree, Result(Sample))                                              \
  ROW(take_sample, nvmlGpmSampleGet, Result(Device, Sample))                                       \
  ROW(metrics, nvmlGpmMetricsGet, Result(Metrics*))

template <class Signature>
struct Function;

// Drivers differ in which they have. One that is missing fails as NVML's own do.
template <class Returned, class... Parameters>
struct Function<Returned(Parameters...)> {
  Returned operator()(Parameters... arguments) const {
    constexpr Result function_not_found = 13;
    if (address != nullptr)
      return reinterpret_cast<Returned (*)(Parameters...)>(address)(arguments...);
    if constexpr (std::is_pointer_v<Returned>) {
      return "unknown error";
    } else {
      return function_not_found;
    }
  }

  void* address = nullptr;
};

struct Functions {
#define STEPSCOPE_NVML_MEMBER(name, symbol, signature) Function<signature> name;
  STEPSCOPE_NVML_FUNCTIONS(STEPSCOPE_NVML_MEMBER)
#undef STEPSCOPE_NVML_MEMBER
};

}  // namespace stepscope::machine::nvml
