// many_steps STEPS SLOW_STEP: a loop of half-millisecond steps, of which one also writes a
// checkpoint and so takes ten times as long.
#include <array>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <stepscope/probe.hpp>

namespace {

using namespace std::chrono_literals;

constexpr int operators = 20;
constexpr auto operator_time = 25us;

void work_for(std::chrono::nanoseconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) {
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long steps = std::strtol(argv[1], nullptr, 10);
  const long slow_step = std::strtol(argv[2], nullptr, 10);
  const stepscope_site add = stepscope::site_of("add", STEPSCOPE_KIND_OPERATOR);
  std::array<char, operators / 4> blocks{};
  for (long step = 0; step < steps; ++step) {
    for (char& block : blocks)
      stepscope_allocate(STEPSCOPE_DEVICE_CPU, &block, 4096, STEPSCOPE_CATEGORY_ACTIVATION);
    for (int at = 0; at < operators; ++at) {
      std::optional<stepscope::Scope> scope;
      if (stepscope::wants_detail()) scope.emplace(add);
      work_for(operator_time);
    }
    for (char& block : blocks) stepscope_free(STEPSCOPE_DEVICE_CPU, &block);
    if (step == slow_step) {
      STEPSCOPE_SCOPE("checkpoint");
      work_for(9 * operators * operator_time);
    }
    stepscope::counter("loss", 1.0 / static_cast<double>(step + 1));
    stepscope::step();
  }
}
