#include "collector/recorder/capture.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "collector/recorder/spool_folder.h"
#include "trace/error.h"

namespace stepscope::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto longest_silence = 5s;
// What the job may do between the recorder's last look and our request.
constexpr std::int64_t margin_ns = 300'000'000;

}  // namespace

Capture::Capture(std::span<const fs::path> traces) {
  for (const fs::path& trace : traces) {
    std::error_code unknown;
    auto control = ControlFile::open(spool_link_of(trace));
    if (!control && !fs::exists(trace, unknown))
      throw trace::Error{trace, "there is no such trace"};
    if (!control || !control->has_recorder())
      throw trace::Error{trace, "no recorder of yours on this machine is writing it"};
    recordings_.push_back({trace, std::move(control)});
  }
}

std::int64_t Capture::first_step_ahead(const Recording& recording) {
  const spool::Control& control = recording.control->get();
  const std::uint64_t polls = control.polls;
  const auto deadline = std::chrono::steady_clock::now() + longest_silence;
  // The second poll from now began after we did.
  while (control.polls < polls + 2) {
    if (!recording.control->has_recorder())
      throw trace::Error{recording.trace, "the job has ended"};
    if (std::chrono::steady_clock::now() > deadline)
      throw trace::Error{recording.trace, "its recorder does not answer; is it stopped?"};
    std::this_thread::sleep_for(2ms);
  }
  // One step is running, and a faster rank may have begun the next.
  const std::int64_t step_ns = control.step_ns;
  return control.steps_done + 2 + (step_ns > 0 ? margin_ns / step_ns : 0);
}

trace::StepRange Capture::ask(std::int64_t steps, std::optional<std::int64_t> first) const {
  std::int64_t ahead = 0;
  std::int64_t slowest_step_ns = 0;
  const auto start = std::chrono::steady_clock::now();
  for (const Recording& recording : recordings_) {
    ahead = std::max(ahead, first_step_ahead(recording));
    slowest_step_ns = std::max(slowest_step_ns, recording.control->get().step_ns.load());
    if (const std::int64_t done = recording.control->get().steps_done; first && *first <= done) {
      throw trace::Error{recording.trace, "step " + std::to_string(*first) +
                                              " has begun; the job is at step " +
                                              std::to_string(done)};
    }
  }
  if (recordings_.size() > 1 && slowest_step_ns > 0)
    ahead += (std::chrono::steady_clock::now() - start).count() / slowest_step_ns;

  const auto request = spool::Request::of(first.value_or(ahead), steps);
  for (const Recording& recording : recordings_) {
    spool::Control& control = recording.control->get();
    control.plan.requests[control.request_count++ % std::size(control.plan.requests)] = request;
  }
  return {request.first(), request.end() - 1};
}

bool Capture::wait_for(const trace::StepRange& steps) const {
  return std::ranges::all_of(recordings_, [&](const Recording& recording) {
    const spool::Control& control = recording.control->get();
    while (control.steps_committed <= steps.last && recording.control->has_recorder())
      std::this_thread::sleep_for(50ms);
    return control.steps_committed > steps.last;
  });
}

}  // namespace stepscope::recorder
