// Reads GPUs through NVML. Any call may take long, or never return.
#pragma once

#include <array>
#include <chrono>
#include <map>

#include "collector/machine/nvml.h"
#include "collector/machine/readings.h"

namespace stepscope::machine {

class GpuReader {
 public:
  // Throws std::runtime_error, with the reason, if NVML is missing or refuses.
  explicit GpuReader(const std::string& library = nvml::library_name);
  ~GpuReader();
  GpuReader(const GpuReader&) = delete;
  GpuReader& operator=(const GpuReader&) = delete;

  // Whatever this GPU and driver can tell. Throws likewise if that is not even its clock.
  Readings read(const std::string& uuid);
  // Throws if the machine's first GPU could not be read.
  void try_first_gpu() const;

 private:
  struct Gpu {
    nvml::Device device = nullptr;
    Readings fixed;
    std::array<nvml::Sample, 2> samples{};  // The earlier first. Null without GPM.
    std::optional<std::chrono::steady_clock::time_point> sampled;
  };

  void require(nvml::Result result, const std::string& what) const;
  unsigned clock_of(nvml::Device device) const;
  Gpu open(const std::string& uuid) const;
  void read_totals(const Gpu& gpu, Readings& readings) const;
  void read_activity(Gpu& gpu, Readings& readings) const;

  nvml::Functions nvml_;
  int cuda_version_ = 0;
  std::map<std::string, Gpu> gpus_;
};

}  // namespace stepscope::machine
