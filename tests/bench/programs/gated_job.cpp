// gated_job STEPS PLANT trains a small model. Unless PLANT is "none", each step is made 30% longer:
// by more calls of the operator "tanh", by a wait for the "batch", or by a range of "logging".
#include <stepscope/engine.hpp>

#include <chrono>
#include <cstdlib>
#include <string_view>
#include <thread>

using namespace stepscope;
using Clock = std::chrono::steady_clock;

namespace {

void spin_until(Clock::time_point end) {
  while (Clock::now() < end) std::this_thread::yield();
}

void lose_time(std::string_view plant, Clock::time_point end, const Tensor& scratch) {
  if (plant == "tanh") {
    while (Clock::now() < end) tanh(scratch);
  } else if (plant == "batch") {
    const Scope waiting{plant, STEPSCOPE_KIND_RANGE, STEPSCOPE_ROLE_LOADER_WAIT};
    spin_until(end);
  } else if (plant == "logging") {
    const Scope logging{plant};
    spin_until(end);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  set_num_threads(1);
  constexpr std::int64_t width = 512;
  nn::Sequential model{nn::Linear{width, width}, nn::ReLU{}, nn::Linear{width, width}, nn::ReLU{},
                       nn::Linear{width, width}};
  optim::Adam adam{model.parameters()};
  const Tensor input = randn({64, width});
  for (long left = std::strtol(argv[1], nullptr, 10); left > 0; --left) {
    const Clock::time_point start = Clock::now();
    adam.zero_grad();
    mse_loss(model(input), input).backward();
    adam.step();
    lose_time(argv[2], start + (Clock::now() - start) * 13 / 10, input);
  }
}
