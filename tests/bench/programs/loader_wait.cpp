// loader_wait ORDER SEED prints the milliseconds that a loop waits for its batches in one epoch.
// ORDER is in-order or any-order. Reading and the step are sleeps, as storage and a GPU are to the
// host, so the result does not depend on the number of cores.

#include <stepscope/engine.hpp>

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>

#include "samples/common/options.h"

using namespace stepscope;
using namespace std::chrono_literals;

namespace {

using Clock = std::chrono::steady_clock;

// With these, a batch takes 7 ms on average, so four workers keep up with a step of 3 ms.
struct UnevenStorage : data::Dataset {
  std::int64_t size() const override { return 1024; }
  data::Example get(std::int64_t index) const override {
    std::this_thread::sleep_for(index % 32 == 0 ? 40'000us : 500us);
    return {rand({3, 32, 32})};
  }
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments{argv, argv + argc};
  data::Loader loader{UnevenStorage{},
                      {.batch_size = 4,
                       .shuffle = true,
                       .seed = std::stoull(arguments.at(2)),
                       .workers = 4,
                       .in_order = arguments.at(1) == "in-order"}};
  std::chrono::duration<double, std::milli> waited{};
  Clock::time_point asked = Clock::now();
  for ([[maybe_unused]] const data::Batch& batch : loader) {
    waited += Clock::now() - asked;
    std::this_thread::sleep_for(3ms);
    asked = Clock::now();
  }
  std::printf("%f\n", waited.count());
} catch (const std::exception& error) {
  return samples::fail(error);
}
