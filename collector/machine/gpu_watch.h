// Reads GPUs on a thread of its own, so that a slow or stuck driver holds up no recording.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <thread>

#include "collector/machine/readings.h"

namespace stepscope::machine {

class GpuWatch {
 public:
  struct Latest {
    std::int64_t monotonic_ns = 0;
    Readings readings;
    std::string problem;  // Why there are none.
  };

  explicit GpuWatch(std::string library);
  // A thread that is stuck in the driver is left behind.
  ~GpuWatch();
  GpuWatch(const GpuWatch&) = delete;
  GpuWatch& operator=(const GpuWatch&) = delete;

  // The GPU is read from the first time that it is asked about, and until then this is empty.
  Latest latest(const std::string& uuid);
  // It is kept between 1 and 5 readings a second.
  void set_period(std::chrono::nanoseconds period);

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace stepscope::machine
