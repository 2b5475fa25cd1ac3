#include "collector/machine/gpu_reader.h"

#include <dlfcn.h>

#include <cmath>
#include <memory>
#include <stdexcept>

namespace stepscope::machine {
namespace {

using nvml::success;
using namespace std::chrono_literals;

// GPM asks for more than 100 ms between its samples.
constexpr auto shortest_gpm_stretch = 110ms;

double watts_of(unsigned milliwatts) { return std::round(milliwatts / 1000.0); }

}  // namespace

GpuReader::GpuReader(const std::string& library) {
  // It stays loaded, since the driver keeps threads of its own.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw std::runtime_error{dlerror()};
#define STEPSCOPE_NVML_FIND(name, symbol, signature) nvml_.name.address = dlsym(handle, #symbol);
  STEPSCOPE_NVML_FUNCTIONS(STEPSCOPE_NVML_FIND)
#undef STEPSCOPE_NVML_FIND
  require(nvml_.init(nvml::init_without_attaching), "NVML did not start");
  nvml_.cuda_version(&cuda_version_);
}

GpuReader::~GpuReader() {
  for (const auto& [uuid, gpu] : gpus_) {
    for (nvml::Sample sample : gpu.samples) {
      if (sample != nullptr) nvml_.free_sample(sample);
    }
  }
  nvml_.shut_down();
}

void GpuReader::require(nvml::Result result, const std::string& what) const {
  if (result == success) return;
  const char* text = nvml_.error_text(result);
  throw std::runtime_error{what + ": " + (text != nullptr ? text : std::to_string(result))};
}

unsigned GpuReader::clock_of(nvml::Device device) const {
  unsigned mhz = 0;
  require(nvml_.clock(device, nvml::sm_clock, &mhz), "NVML did not tell the GPU's clock");
  return mhz;
}

void GpuReader::try_first_gpu() const {
  nvml::Device device = nullptr;
  require(nvml_.device_at(0, &device), "NVML found no GPU");
  clock_of(device);
}

GpuReader::Gpu GpuReader::open(const std::string& uuid) const {
  Gpu gpu;
  require(nvml_.find_device(uuid.c_str(), &gpu.device), "NVML did not find the GPU");
  if (unsigned mhz = 0; nvml_.max_clock(gpu.device, nvml::sm_clock, &mhz) == success)
    gpu.fixed.add(Counter::gpu_max_clock, std::int64_t{mhz});
  if (unsigned least = 0, most = 0; nvml_.power_limits(gpu.device, &least, &most) == success)
    gpu.fixed.add(Counter::gpu_max_power_limit, watts_of(most));
  nvml::GpmSupport gpm;
  if (nvml_.gpm_support(gpu.device, &gpm) != success || gpm.is_supported == 0) return gpu;
  for (nvml::Sample& sample : gpu.samples) {
    if (nvml_.new_sample(&sample) != success) sample = nullptr;
  }
  return gpu;
}

Readings GpuReader::read(const std::string& uuid) {
  if (!gpus_.contains(uuid)) gpus_.emplace(uuid, open(uuid));
  Gpu& gpu = gpus_.at(uuid);
  Readings readings = gpu.fixed;
  unsigned value = 0;
  readings.add(Counter::gpu_clock, std::int64_t{clock_of(gpu.device)});
  if (unsigned long long bits = 0; nvml_.reasons(gpu.device, &bits) == success ||
                                   nvml_.old_reasons(gpu.device, &bits) == success) {
    readings.add(Counter::gpu_throttle_reasons, static_cast<double>(static_cast<unsigned>(bits)));
  }
  if (nvml_.clock(gpu.device, nvml::memory_clock, &value) == success)
    readings.add(Counter::gpu_memory_clock, std::int64_t{value});
  if (nvml_.temperature(gpu.device, nvml::die_temperature, &value) == success)
    readings.add(Counter::gpu_temperature, std::int64_t{value});
  if (nvml_.power(gpu.device, &value) == success) readings.add(Counter::gpu_power, watts_of(value));
  if (nvml_.power_limit(gpu.device, &value) == success)
    readings.add(Counter::gpu_power_limit, watts_of(value));
  read_totals(gpu, readings);
  read_activity(gpu, readings);
  return readings;
}

// These miss nothing between two readings.
void GpuReader::read_totals(const Gpu& gpu, Readings& readings) const {
  std::array<nvml::Field, 6> fields{{{nvml::power_cap_ns_field},
                                     {nvml::energy_mj_field},
                                     {nvml::old_thermal_ns_field},
                                     {nvml::software_thermal_ns_field},
                                     {nvml::hardware_thermal_ns_field},
                                     {nvml::power_brake_ns_field}}};
  const int count = cuda_version_ >= nvml::first_cuda_with_reason_fields ? 6 : 3;
  if (nvml_.fields(gpu.device, count, fields.data()) != success) return;
  const auto value_of = [&](unsigned id) -> std::optional<std::int64_t> {
    const auto* field = std::ranges::find(fields, id, &nvml::Field::id);
    if (field == fields.end() || field->result != success || field->value >> 60 != 0 ||
        (field->type != nvml::unsigned_long_type && field->type != nvml::unsigned_long_long_type)) {
      return std::nullopt;
    }
    return static_cast<std::int64_t>(field->value);
  };
  const auto software_ns = value_of(nvml::software_thermal_ns_field);
  readings.add(Counter::gpu_power_throttled_time, value_of(nvml::power_cap_ns_field));
  readings.add(Counter::gpu_thermal_throttled_time,
               software_ns ? *software_ns + value_of(nvml::hardware_thermal_ns_field).value_or(0)
                           : value_of(nvml::old_thermal_ns_field));
  readings.add(Counter::gpu_brake_throttled_time, value_of(nvml::power_brake_ns_field));
  if (const auto millijoules = value_of(nvml::energy_mj_field))
    readings.add(Counter::gpu_energy, static_cast<double>(*millijoules) / 1000);
}

void GpuReader::read_activity(Gpu& gpu, Readings& readings) const {
  auto& [earlier, later] = gpu.samples;
  const auto now = std::chrono::steady_clock::now();
  if (earlier == nullptr || later == nullptr) return;
  if (gpu.sampled && now - *gpu.sampled < shortest_gpm_stretch) return;
  if (nvml_.take_sample(gpu.device, later) != success) return;

  constexpr std::array<std::pair<unsigned, Counter>, 3> wanted{
      {{nvml::sm_activity_metric, Counter::gpu_sm_activity},
       {nvml::tensor_activity_metric, Counter::gpu_tensor_activity},
       {nvml::memory_activity_metric, Counter::gpu_memory_activity}}};
  const auto request = std::make_unique<nvml::Metrics>();
  request->earlier = earlier;
  request->later = later;
  for (const auto& [id, counter] : wanted) request->metrics[request->count++].id = id;
  if (gpu.sampled && nvml_.metrics(request.get()) == success) {
    for (std::size_t at = 0; at < wanted.size(); ++at) {
      const nvml::Metric& metric = request->metrics[at];
      if (metric.result == success && metric.value >= 0)
        readings.add(wanted.at(at).second, std::round(std::min(metric.value, 100.0)));
    }
  }
  std::swap(earlier, later);
  gpu.sampled = now;
}

}  // namespace stepscope::machine
