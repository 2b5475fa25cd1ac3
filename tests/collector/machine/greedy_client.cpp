// A native program for test_machine.py: greedy_client SCENE [TRACE]. With a trace, it records
// itself. It takes steps for a little over a second.
#include <sys/mman.h>

#include <chrono>
#include <cstring>
#include <ctime>
#include <optional>
#include <stepscope/recorder.hpp>
#include <string>
#include <thread>

namespace {

using namespace std::chrono_literals;

constexpr std::size_t block_bytes = 1 << 20;
constexpr int steps = 120;

void compute_for_5_ms() {
  const auto cpu_time = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec};
  };
  for (const auto end = cpu_time() + 5ms; cpu_time() < end;) {
  }
}

// Not from malloc, which a sanitizer replaces.
char* reserve(std::size_t bytes) {
  return static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

}  // namespace

int main(int count, char** words) {
  const std::string scene = words[1];
  std::optional<stepscope::Recording> recording;
  if (count > 2) recording.emplace(words[2]);
  char* const buffer = reserve(steps * block_bytes);
  for (int step = 0; step < steps; ++step) {
    {
      STEPSCOPE_SCOPE("work");
      if (scene == "compute") {
        compute_for_5_ms();
      } else {
        std::this_thread::sleep_for(10ms);
      }
      if (scene == "leak" || (scene == "cache" && step < steps / 2))
        std::memset(reserve(block_bytes), 1, block_bytes);
      if (scene == "buffer") std::memset(buffer + step * block_bytes, 1, block_bytes);
    }
    stepscope::step();
  }
}
