// Three steps, and then the end that the argument names: "finish", "hang", "out-of-memory" or the
// number of a signal.
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <stepscope/probe.hpp>
#include <string_view>
#include <thread>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string_view end = argv[1];
  std::array<char, 2> blocks{};
  stepscope_allocate(STEPSCOPE_DEVICE_CPU, blocks.data(), 1 << 20, STEPSCOPE_CATEGORY_PARAMETER);
  for (int step = 0; step < 3; ++step) {
    STEPSCOPE_SCOPE("forward");
    stepscope::counter("loss", -1);
    stepscope::counter("loss", step);
    stepscope::step();
  }
  if (end == "finish") return 0;

  STEPSCOPE_SCOPE("epoch");
  STEPSCOPE_SCOPE("forward");
  stepscope_allocate(STEPSCOPE_DEVICE_CPU, &blocks[1], 4 << 20, STEPSCOPE_CATEGORY_ACTIVATION);
  if (end == "out-of-memory") {
    stepscope_out_of_memory(STEPSCOPE_DEVICE_CPU, 1 << 30);
    stepscope_free(STEPSCOPE_DEVICE_CPU, &blocks[1]);
    return 1;
  }
  static std::latch is_prefetching{1};
  std::thread{[] {
    STEPSCOPE_SCOPE("prefetch");
    is_prefetching.count_down();
    pause();
  }}.detach();
  is_prefetching.wait();
  if (end != "hang") std::raise(static_cast<int>(std::strtol(argv[1], nullptr, 10)));
  std::puts("ready");
  std::fflush(stdout);
  std::getchar();
}
