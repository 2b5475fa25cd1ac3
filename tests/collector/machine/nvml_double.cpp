// A libnvidia-ml.so.1 for the GPUs of the rig. STEPSCOPE_RIG_NVML says how they fare:
//
//   (empty)  They run at 1,400 MHz.
//   power    A power limit of 200 W holds them to 700 MHz.
//   heat     Heat does, and the driver is an old one with neither GPM nor the newer names.
//   idle     They idle at 200 MHz.
//   refuse   NVML does not start.
//   hang     Asking for a clock takes 5 s.
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <span>
#include <string_view>

#include "collector/machine/nvml.h"
#include "trace/model/machine_counters.h"

namespace {

using namespace stepscope::machine::nvml;  // NOLINT(google-build-using-namespace)
namespace bit = stepscope::trace::throttle_reason;

constexpr Result not_supported = 3;
constexpr Result no_permission = 4;
constexpr Result not_found = 6;

bool is(std::string_view state) {
  const char* set = std::getenv("STEPSCOPE_RIG_NVML");
  return set != nullptr && state == set;
}

std::uint64_t now_ns() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

Result give(auto* place, auto value) {
  *place = value;
  return success;
}

int gpus[2];

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): the library's exports.
extern "C" {

Result nvmlInitWithFlags(unsigned /*flags*/) { return is("refuse") ? no_permission : success; }
Result nvmlSystemGetCudaDriverVersion(int* version) {
  return give(version, is("heat") ? 12020 : 13020);
}
Result nvmlShutdown() { return success; }
const char* nvmlErrorString(Result result) {
  return result == no_permission ? "Insufficient Permissions" : "Not Found";
}

Result nvmlDeviceGetHandleByIndex_v2(unsigned /*index*/, Device* device) {
  return give(device, gpus);
}
Result nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  const std::string_view name{uuid};
  if (!name.starts_with("GPU-0") || name.substr(6) != "000000-0000-0000-0000-000000000000")
    return not_found;
  return give(device, &gpus[name[5] == '2']);
}

Result nvmlDeviceGetClockInfo(Device /*device*/, int type, unsigned* mhz) {
  if (is("hang")) sleep(5);
  if (type == memory_clock) return give(mhz, 1215);
  if (is("idle")) return give(mhz, 200);
  return give(mhz, is("power") || is("heat") ? 700 : 1400);
}
Result nvmlDeviceGetMaxClockInfo(Device /*device*/, int /*type*/, unsigned* mhz) {
  return give(mhz, 1400);
}

Result nvmlDeviceGetCurrentClocksThrottleReasons(Device /*device*/, unsigned long long* bits) {
  if (is("idle")) return give(bits, bit::idle);
  if (is("power")) return give(bits, bit::power_cap);
  return give(bits, is("heat") ? bit::software_heat : 0);
}
Result nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* bits) {
  return is("heat") ? not_supported : nvmlDeviceGetCurrentClocksThrottleReasons(device, bits);
}

// The second GPU is a degree warmer, which tells the two apart.
Result nvmlDeviceGetTemperature(Device device, int /*sensor*/, unsigned* degrees) {
  return give(degrees, (is("heat") ? 90 : 60) + (device == gpus ? 0 : 1));
}
Result nvmlDeviceGetPowerUsage(Device /*device*/, unsigned* milliwatts) {
  return give(milliwatts, 200'000);
}
Result nvmlDeviceGetEnforcedPowerLimit(Device /*device*/, unsigned* milliwatts) {
  return give(milliwatts, is("power") ? 200'000 : 400'000);
}
Result nvmlDeviceGetPowerManagementLimitConstraints(Device /*device*/, unsigned* least,
                                                    unsigned* most) {
  *least = 100'000;
  return give(most, 400'000);
}

Result nvmlDeviceGetFieldValues(Device /*device*/, int count, Field* fields) {
  for (Field& field : std::span{fields, static_cast<std::size_t>(count)}) {
    field.type = unsigned_long_long_type;
    field.result = success;  // An old driver has other things under the numbers of the new fields.
    const bool is_running = (is("power") && field.id == power_cap_ns_field) ||
                            (is("heat") && field.id == old_thermal_ns_field);
    field.value = is_running ? now_ns() : 0;
    if (field.id == energy_mj_field) field.value = now_ns() / 5'000;
  }
  return success;
}

Result nvmlGpmQueryDeviceSupport(Device /*device*/, GpmSupport* support) {
  return give(&support->is_supported, support->version == gpm_version && !is("heat"));
}
Result nvmlGpmSampleAlloc(Sample* sample) { return give(sample, new std::uint64_t{}); }
Result nvmlGpmSampleFree(Sample sample) {
  delete static_cast<std::uint64_t*>(sample);
  return success;
}
Result nvmlGpmSampleGet(Device /*device*/, Sample sample) {
  return give(static_cast<std::uint64_t*>(sample), now_ns());
}
Result nvmlGpmMetricsGet(Metrics* request) {
  const std::uint64_t earlier_ns = *static_cast<std::uint64_t*>(request->earlier);
  if (earlier_ns == 0 || *static_cast<std::uint64_t*>(request->later) < earlier_ns + 100'000'000)
    return not_supported;
  for (Metric& metric : std::span{request->metrics, request->count}) {
    metric.result = success;
    metric.value = metric.id == sm_activity_metric ? 90 : 25;
    if (metric.id == tensor_activity_metric) metric.value = 40;
  }
  return success;
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
