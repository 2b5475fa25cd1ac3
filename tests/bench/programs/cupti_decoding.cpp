// Prints the nanoseconds that a CUPTI record takes from its buffer, through the spool, to an event
// that is tied to its operator. One thread does both sides' work, and nothing is written to a file.
#include <cupti_runtime_cbid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <stepscope/probe.hpp>
#include <string>
#include <utility>

#include "collector/cupti/activity_decoder.h"
#include "collector/cupti/spool_output.h"
#include "collector/recorder/decode/process_recorder.h"
#include "tests/collector/cupti/activity_buffer.h"
#include "trace/model/model.h"

using namespace stepscope;

namespace {

constexpr int buffers = 100;
constexpr std::uint32_t launches_per_buffer = 4000;

// As long as PyTorch's.
std::vector<std::string> mangled_names() {
  std::vector<std::string> names(200, "_Z200" + std::string(196, 'k'));
  int number = 1000;
  for (std::string& name : names) name += std::to_string(number++) + 'v';
  return names;
}

// Each launch is in an operator of its own.
testing::ActivityBuffer run_launches(std::uint32_t& correlation) {
  static const std::vector<std::string> names = mangled_names();
  static const std::uint32_t tid = syscall(SYS_gettid);
  const spool::TickSource clock = stepscope_private_tick_source();
  testing::ActivityBuffer buffer;
  for (std::uint32_t launch = 0; launch < launches_per_buffer; ++launch) {
    STEPSCOPE_SCOPE("operator");
    const testing::Occasion now{++correlation, spool::read_ticks(clock), spool::read_ticks(clock)};
    auto kernel = testing::kernel(names[launch % names.size()].c_str(), now);
    kernel.gridX = static_cast<std::int32_t>(launch % 500);
    buffer.add(kernel);
    buffer.add(testing::call(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, tid, now));
  }
  return buffer;
}

}  // namespace

int main() {
  spool::Attachment attachment;
  if (stepscope_private_attach(spool::default_bytes, nullptr, &attachment) !=
      spool::AttachResult::attached)
    return 1;
  trace::ModelBuilder builder;
  recorder::ProcessRecorder recorder{builder, attachment.view.header->identity, attachment,
                                     spool::inside_reader};
  // A recording keeps no events in memory, so growing their arrays is no part of decoding.
  constexpr std::size_t all_launches = buffers * launches_per_buffer;
  builder.expect(trace::SourceId{}, {.spans = 2 * all_launches, .gpu = all_launches});
  const auto api = cupti::Api::load(cupti::loaded_library("libcupti"));
  cupti::ActivityDecoder decoder{api, 0};
  cupti::write({.kind = spool::GpuKind::started}, spool::VersionDetail{});

  std::chrono::duration<double, std::nano> spent{};
  std::uint32_t launches = 0;
  for (int round = 0; round < buffers; ++round) {
    testing::ActivityBuffer buffer = run_launches(launches);
    recorder.drain();
    const auto start = std::chrono::steady_clock::now();
    decoder.decode(buffer.bytes(), {});
    recorder.drain();
    recorder.release();
    spent += std::chrono::steady_clock::now() - start;
  }

  // A record that was lost, or not tied, would flatter the result.
  const trace::Model model = std::move(builder).finish();
  const auto tied = std::ranges::count_if(
      model.ranks.front().gpu,
      [](const trace::GpuEvent& event) { return event.operator_id != trace::absent; });
  if (std::cmp_not_equal(tied, launches)) {
    std::fprintf(stderr, "only %td of %u kernels have their operator\n", tied, launches);
    return 1;
  }
  std::printf("%f\n", spent.count() / (2.0 * launches));
}
