// event_stream STEPS EVENTS_PER_SECOND BLOCKS emits steps of 1,000 events at that rate, or flat out
// for 0. Each step allocates and frees so many blocks, at most 250. The rest are operators as a
// model has them: of many names, modules and shapes, and each with a view inside it. At the end it
// prints the seconds of CPU time that it took itself. With --unmarked, it tells of no step.
#include <stepscope/probe.hpp>

#include <array>
#include <chrono>
#include <ctime>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int events_per_step = 1000;
constexpr int most_blocks = 250;

std::vector<stepscope_site> sites_of(const std::string& name, stepscope_kind kind, int count) {
  std::vector<stepscope_site> sites(count);
  for (int at = 0; at < count; ++at)
    sites[at] = stepscope::site_of(name + std::to_string(at), kind);
  return sites;
}

void begin_operator(int number, std::uint32_t input_count) {
  static const auto operators = sites_of("operator_", STEPSCOPE_KIND_OPERATOR, 60);
  static const auto modules = sites_of("layers.", STEPSCOPE_KIND_MODULE, 200);
  const std::array<std::int64_t, 3> sizes{32, 128, 64 + number % 97};
  const std::array<stepscope_tensor, 2> inputs{
      {{sizes.data(), 3, STEPSCOPE_DTYPE_F32}, {&sizes[1], 2, STEPSCOPE_DTYPE_F32}}};
  const stepscope_operator described{.site = operators[(number + input_count) % operators.size()],
                                     .input_count = input_count,
                                     .inputs = inputs.data(),
                                     .flops = -1,
                                     .bytes = -1,
                                     .module = modules[number / 2 % modules.size()]};
  stepscope_begin_operator(&described);
}

// Odd blocks are freed at once, and the others live until the step ends.
void emit_step(int block_count) {
  static const std::array<std::array<char, 64>, most_blocks> blocks{};
  for (int at = 0; at < events_per_step / 2 - block_count; ++at) {
    begin_operator(at, 2);
    begin_operator(at, 1);
    stepscope_end();
    if (at < block_count) {
      stepscope_allocate(
          STEPSCOPE_DEVICE_CPU, &blocks.at(at), std::int64_t{4096} << at % 12,
          at % 2 == 0 ? STEPSCOPE_CATEGORY_ACTIVATION : STEPSCOPE_CATEGORY_TEMPORARY);
      if (at % 2 == 1) stepscope_free(STEPSCOPE_DEVICE_CPU, &blocks.at(at));
    }
    stepscope_end();
  }
  for (int at = 0; at < block_count; at += 2) stepscope_free(STEPSCOPE_DEVICE_CPU, &blocks.at(at));
}

}  // namespace

int main(int argc, char** argv) {
  const bool marks_steps = argc == 4;
  if (!marks_steps && (argc != 5 || std::string{argv[4]} != "--unmarked")) return 2;
  const std::int64_t steps = std::stoll(argv[1]);
  const std::int64_t rate = std::stoll(argv[2]);
  const int block_count = std::stoi(argv[3]);
  if (block_count > most_blocks) return 2;
  const std::chrono::nanoseconds period{rate > 0 ? events_per_step * 1'000'000'000LL / rate : 0};
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t step = 1; step <= steps; ++step) {
    emit_step(block_count);
    if (marks_steps) stepscope::step();
    std::this_thread::sleep_until(start + step * period);
  }
  std::cout << static_cast<double>(std::clock()) / CLOCKS_PER_SEC << '\n';
}
