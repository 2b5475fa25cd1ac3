#include "samples/common/progress.h"

#include <fmt/base.h>
#include <stepscope/ops/elementwise.hpp>
#include <stepscope/probe.hpp>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace samples {

using namespace stepscope;

void Progress::note_loss(const Tensor& loss) {
  if (loss.device().is_cpu()) {
    report(loss.item());
    return;
  }
  report_loss_in_flight();
  in_flight_ = {.on_host = to(loss.detach(), Device::cpu(), {.non_blocking = true}),
                .arrival = cuda::Event{cuda::Stream::current(loss.device())},
                .device = loss.device()};
}

void Progress::step_done() {
  const Clock::time_point start = std::exchange(step_start_, Clock::now());
  step_ms_.push_back(std::chrono::duration<double, std::milli>{step_start_ - start}.count());
  if (steps_done() != steps_ || !in_flight_) return;
  // A program that exits abandons the work that it has queued, here the last update.
  cuda::synchronize(in_flight_->device);
  report_loss_in_flight();
}

void Progress::report(double loss) {
  counter("loss", loss);
  const std::int64_t steps_per_line = std::clamp<std::int64_t>(steps_ / 10, 1, 100);
  if (++losses_reported_ % steps_per_line != 0) return;
  fmt::println("step {:<6} loss {:.4f}", losses_reported_, loss);
  std::fflush(stdout);
}

void Progress::report_loss_in_flight() {
  if (!in_flight_) return;
  if (!in_flight_->arrival.is_done()) in_flight_->arrival.synchronize();
  report(std::exchange(in_flight_, std::nullopt)->on_host.item());
}

void Progress::print_median_step() {
  std::ranges::sort(step_ms_);
  const std::size_t count = step_ms_.size();
  fmt::println("median step {:.2f} ms",
               (step_ms_.at((count - 1) / 2) + step_ms_.at(count / 2)) / 2);
}

}  // namespace samples
