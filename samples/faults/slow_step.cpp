// Every tenth step saves a checkpoint to slow storage. The cure is to save it on another thread.
#include <stepscope/probe.hpp>

#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include "samples/faults/regression.h"

namespace samples::faults {
namespace {

void write_checkpoint() {
  STEPSCOPE_SCOPE("write checkpoint");
  std::this_thread::sleep_for(std::chrono::milliseconds{300});
}

}  // namespace

Progress slow_step(const Run& run) {
  Regression regression{run.options};
  std::vector<std::future<void>> writes;
  Progress progress{run.options.steps};
  for (std::int64_t step = 0; step < run.options.steps; ++step) {
    if (step % 10 == 5 && run.fixed) {
      writes.push_back(std::async(std::launch::async, write_checkpoint));
    } else if (step % 10 == 5) {
      write_checkpoint();
    }
    regression.step(regression.random_batch(), progress);
  }
  return progress;
}

}  // namespace samples::faults
