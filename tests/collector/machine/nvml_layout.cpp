// Holds our declarations of NVML against the toolkit's. test_machine.py compiles it.
#if __has_include(<nvml.h>)
#include <nvml.h>

#include <cstddef>

#include "collector/machine/nvml.h"
#include "trace/model/machine_counters.h"

namespace stepscope::machine::nvml {

// A value must have the same size on both sides, and a pointer's target too.
template <class Ours, class Theirs>
constexpr bool is_alike() {
  using OurTarget = std::remove_pointer_t<Ours>;
  if constexpr (std::is_void_v<OurTarget> || std::is_same_v<OurTarget, Metrics>) {
    return std::is_pointer_v<Theirs>;
  } else {
    return std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           sizeof(OurTarget) == sizeof(std::remove_pointer_t<Theirs>);
  }
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool is_alike(Function<OurResult(Ours...)> /*ours*/,
                        TheirResult (* /*theirs*/)(Theirs...)) {
  return is_alike<OurResult, TheirResult>() && (is_alike<Ours, Theirs>() && ...);
}

#define CHECK_FUNCTION(name, symbol, signature) \
  static_assert(is_alike(Function<signature>{}, &symbol));
STEPSCOPE_NVML_FUNCTIONS(CHECK_FUNCTION)

static_assert(success == NVML_SUCCESS && init_without_attaching == NVML_INIT_FLAG_NO_ATTACH);
static_assert(sm_clock == NVML_CLOCK_SM && memory_clock == NVML_CLOCK_MEM);
static_assert(die_temperature == NVML_TEMPERATURE_GPU);
static_assert(power_cap_ns_field == NVML_FI_DEV_PERF_POLICY_POWER);
static_assert(old_thermal_ns_field == NVML_FI_DEV_PERF_POLICY_THERMAL);
static_assert(energy_mj_field == NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION);
#if NVML_API_VERSION >= 13
static_assert(software_thermal_ns_field == NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN);
static_assert(hardware_thermal_ns_field == NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN);
static_assert(power_brake_ns_field == NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN);
#endif
static_assert(unsigned_long_type == NVML_VALUE_TYPE_UNSIGNED_LONG);
static_assert(unsigned_long_long_type == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
static_assert(offsetof(Field, type) == offsetof(nvmlFieldValue_t, valueType));
static_assert(offsetof(Field, result) == offsetof(nvmlFieldValue_t, nvmlReturn));
static_assert(offsetof(Field, value) == offsetof(nvmlFieldValue_t, value));

static_assert(gpm_version == NVML_GPM_METRICS_GET_VERSION &&
              gpm_version == NVML_GPM_SUPPORT_VERSION);
static_assert(sm_activity_metric == NVML_GPM_METRIC_SM_UTIL);
static_assert(tensor_activity_metric == NVML_GPM_METRIC_ANY_TENSOR_UTIL);
static_assert(memory_activity_metric == NVML_GPM_METRIC_DRAM_BW_UTIL);
static_assert(sizeof(Metric) == sizeof(nvmlGpmMetric_t) &&
              sizeof(Metrics) >= sizeof(nvmlGpmMetricsGet_t));
static_assert(offsetof(Metric, result) == offsetof(nvmlGpmMetric_t, nvmlReturn));
static_assert(offsetof(Metric, value) == offsetof(nvmlGpmMetric_t, value));
static_assert(offsetof(Metrics, earlier) == offsetof(nvmlGpmMetricsGet_t, sample1));
static_assert(offsetof(Metrics, metrics) == offsetof(nvmlGpmMetricsGet_t, metrics));

namespace bit = trace::throttle_reason;
static_assert(bit::idle == nvmlClocksEventReasonGpuIdle);
static_assert(bit::power_cap == nvmlClocksEventReasonSwPowerCap);
static_assert(bit::hardware == nvmlClocksThrottleReasonHwSlowdown);
static_assert(bit::software_heat == nvmlClocksEventReasonSwThermalSlowdown);
static_assert(bit::hardware_heat == nvmlClocksThrottleReasonHwThermalSlowdown);
static_assert(bit::power_brake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);

}  // namespace stepscope::machine::nvml
#endif
