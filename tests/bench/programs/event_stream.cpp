// event_stream STEPS EVENTS_PER_SECOND BLOCKS emits steps of 1,000 events at that rate, or flat out
// for 0. Each step allocates and frees so many blocks, and the rest are operators with a shape.
#include <stepscope/probe.hpp>

#include <array>
#include <chrono>
#include <string>
#include <thread>

namespace {

constexpr int events_per_step = 1000;

void emit_step(int block_count) {
  static const std::array<char, events_per_step> blocks{};
  static const stepscope_site site = stepscope::site_of("add", STEPSCOPE_KIND_OPERATOR);
  for (int at = 0; at < block_count; ++at)
    stepscope_allocate(STEPSCOPE_DEVICE_CPU, &blocks.at(at), 4096, STEPSCOPE_CATEGORY_ACTIVATION);
  for (int at = 2 * block_count; at < events_per_step; ++at) {
    const std::array<std::int64_t, 2> sizes{64, 64 + at % 16};
    const stepscope_tensor input{sizes.data(), sizes.size(), STEPSCOPE_DTYPE_F32};
    const stepscope_operator add{
        .site = site, .input_count = 1, .inputs = &input, .flops = -1, .bytes = -1};
    stepscope_begin_operator(&add);
    stepscope_end();
  }
  for (int at = 0; at < block_count; ++at) stepscope_free(STEPSCOPE_DEVICE_CPU, &blocks.at(at));
  stepscope::step();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const std::int64_t steps = std::stoll(argv[1]);
  const std::int64_t rate = std::stoll(argv[2]);
  const int block_count = std::stoi(argv[3]);
  const std::chrono::nanoseconds period{rate > 0 ? events_per_step * 1'000'000'000LL / rate : 0};
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t step = 1; step <= steps; ++step) {
    emit_step(block_count);
    std::this_thread::sleep_until(start + step * period);
  }
}
