// The counters that the recorder reads from the machine. Each is a CounterSample with a unit, on a
// thread of the process that it is about. A program's own counters have no unit.
//
// A value is written only when it has changed. A level holds until its next value. A cumulative
// amount grows evenly between two values, so leaving some out changes no total.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stepscope::trace {

enum class MachineCounter : std::uint8_t {
  // Of one process.
  cpu_time,
  system_time,      // The part of that in the kernel.
  run_queue_delay,  // The time in which its threads were ready to run, and had no core.
  loop_cpu_time,    // These two are of its main thread or, while that sleeps, of its busiest.
  loop_run_queue_delay,
  time_slices,  // How often one of its threads was given a core.
  threads,
  busy_threads,
  own_memory,       // Its anonymous pages, without those that it still shares with its parent.
  reserved_memory,  // What it has asked for, whether or not it has touched it yet.
  shared_memory,    // What it has mapped of /dev/shm and the like, besides its spool.
  peak_resident_memory,
  storage_read,
  // Of a process's surroundings. A loader's workers have none of these.
  allowed_cores,
  machine_cores,
  idle_time,          // Of the allowed cores, which these three divide with it.
  job_cpu_time,       // Of all recorded processes, whatever their rank.
  recorder_cpu_time,  // Our own.
  others_cpu_time,
  machine_idle_time,  // Of all cores. Only where some are not allowed.
  cpu_quota,          // Only where a cgroup has one.
  quota_throttled_time,
  memory_limit,  // Of the cgroup that has the least room left, or else of the machine.
  memory_used,   // Of that limit, without caches of files.
  shm_free,
  // Of a GPU that the process uses.
  gpu_clock,
  gpu_max_clock,
  gpu_memory_clock,
  gpu_throttle_reasons,  // NVML's bits.
  gpu_power_throttled_time,
  gpu_thermal_throttled_time,
  gpu_brake_throttled_time,  // The board or its power supply pulled the brake.
  gpu_temperature,
  gpu_power,
  gpu_power_limit,
  gpu_max_power_limit,
  gpu_energy,
  gpu_sm_activity,
  gpu_tensor_activity,
  gpu_memory_activity,
};

// The bits of gpu_throttle_reasons.
namespace throttle_reason {
constexpr std::uint32_t idle = 0x01;
constexpr std::uint32_t power_cap = 0x04;
constexpr std::uint32_t hardware = 0x08;  // For heat or for the brake, which have bits too.
constexpr std::uint32_t software_heat = 0x20;
constexpr std::uint32_t hardware_heat = 0x40;
constexpr std::uint32_t power_brake = 0x80;
}  // namespace throttle_reason

struct MachineCounterFacts {
  std::string_view name;
  std::string_view unit;
  bool is_cumulative = false;
};

// In the order of MachineCounter.
constexpr auto machine_counters = std::to_array<MachineCounterFacts>({
    {"cpu_time", "ns", true},
    {"system_time", "ns", true},
    {"run_queue_delay", "ns", true},
    {"loop_cpu_time", "ns", true},
    {"loop_run_queue_delay", "ns", true},
    {"time_slices", "count", true},
    {"threads", "count"},
    {"busy_threads", "count"},
    {"own_memory", "bytes"},
    {"reserved_memory", "bytes"},
    {"shared_memory", "bytes"},
    {"peak_resident_memory", "bytes"},
    {"storage_read", "bytes", true},
    {"allowed_cores", "cores"},
    {"machine_cores", "cores"},
    {"idle_time", "ns", true},
    {"job_cpu_time", "ns", true},
    {"recorder_cpu_time", "ns", true},
    {"others_cpu_time", "ns", true},
    {"machine_idle_time", "ns", true},
    {"cpu_quota", "cores"},
    {"quota_throttled_time", "ns", true},
    {"memory_limit", "bytes"},
    {"memory_used", "bytes"},
    {"shm_free", "bytes"},
    {"gpu_clock", "MHz"},
    {"gpu_max_clock", "MHz"},
    {"gpu_memory_clock", "MHz"},
    {"gpu_throttle_reasons", "flags"},
    {"gpu_power_throttled_time", "ns", true},
    {"gpu_thermal_throttled_time", "ns", true},
    {"gpu_brake_throttled_time", "ns", true},
    {"gpu_temperature", "C"},
    {"gpu_power", "W"},
    {"gpu_power_limit", "W"},
    {"gpu_max_power_limit", "W"},
    {"gpu_energy", "J", true},
    {"gpu_sm_activity", "%"},
    {"gpu_tensor_activity", "%"},
    {"gpu_memory_activity", "%"},
});
static_assert(machine_counters.size() ==
              static_cast<std::size_t>(MachineCounter::gpu_memory_activity) + 1);

constexpr const MachineCounterFacts& facts_of(MachineCounter counter) {
  return machine_counters.at(static_cast<std::size_t>(counter));
}

// Ask only about a sample that has a unit: a program may give its own counter any name.
constexpr std::optional<MachineCounter> find_machine_counter(std::string_view name) {
  const auto* found = std::ranges::find(machine_counters, name, &MachineCounterFacts::name);
  if (found == machine_counters.end()) return std::nullopt;
  return static_cast<MachineCounter>(found - machine_counters.begin());
}

}  // namespace stepscope::trace
