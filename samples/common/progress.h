#pragma once

#include <stepscope/cuda.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

namespace samples {

// Times the steps of a loop, from now on, records the loss, and prints it every so often.
class Progress {
 public:
  explicit Progress(std::int64_t steps) : steps_{steps} {}

  // A loss on a GPU is read one step later, so that the GPU never runs out of work.
  void note_loss(const stepscope::Tensor& loss);
  void step_done();
  std::int64_t steps_done() const { return std::ssize(step_ms_); }
  void print_median_step();

 private:
  using Clock = std::chrono::steady_clock;

  struct LossInFlight {
    stepscope::Tensor on_host;
    stepscope::cuda::Event arrival;
    stepscope::Device device;
  };

  void report(double loss);
  void report_loss_in_flight();

  std::int64_t steps_;
  std::int64_t losses_reported_ = 0;
  std::optional<LossInFlight> in_flight_;
  std::vector<double> step_ms_;
  Clock::time_point step_start_ = Clock::now();
};

}  // namespace samples
