#include "tests/rig/machine/streams.h"

#include <array>
#include <utility>

#include "tests/rig/machine/settings.h"

namespace stepscope::rig {
namespace {

bool are_ordered_implicitly(const Stream& one, const Stream& other) {
  return one.device == other.device && one.is_legacy != other.is_legacy &&
         !((one.flags | other.flags) & cudaStreamNonBlocking);
}

}  // namespace

void Capture::refuse(cudaError_t status, const char* reason) {
  is_invalid = true;
  throw Failure{status, reason};
}

void Capture::check_valid() const {
  if (is_invalid) throw Failure{cudaErrorStreamCaptureInvalidated, ""};
}

Tasks Stream::predecessors() const {
  Tasks all = tasks;
  for (const auto& [handle, other] : Streams::all()) {
    if (!are_ordered_implicitly(*this, *other)) continue;
    if (other->capture)
      other->capture->refuse(cudaErrorStreamCaptureImplicit,
                             "the legacy stream is used while a blocking stream is captured");
    all.insert(all.end(), other->tasks.begin(), other->tasks.end());
  }
  return all;
}

void Stream::submit(Job job) {
  job.activity.device = device;
  job.activity.stream = id;
  if (!capture) {
    tasks = {queue_task(std::move(job), predecessors())};
    return;
  }
  capture->check_valid();
  capture->nodes.push_back({std::move(job), nodes});
  nodes = {capture->nodes.size() - 1};
}

cudaStream_t create_stream(unsigned flags) {
  static std::uint32_t last_id = 6;
  return Streams::add({{}, ++last_id, this_thread().device, flags});
}

std::shared_ptr<Stream> find_stream(cudaStream_t handle) {
  static std::array<cudaStream_t, most_devices> legacy;
  thread_local std::array<cudaStream_t, most_devices> per_thread;
  const bool is_legacy = handle == nullptr || handle == cudaStreamLegacy;
  if (!is_legacy && handle != cudaStreamPerThread) return Streams::at(handle);
  cudaStream_t& own = (is_legacy ? legacy : per_thread)[this_thread().device];
  if (!own) {
    own = create_stream(cudaStreamDefault);
    Streams::at(own)->is_legacy = is_legacy;
  }
  return Streams::at(own);
}

void refuse_during_capture() {
  const HostThread& thread = this_thread();
  if (thread.capture_mode == cudaStreamCaptureModeRelaxed) return;
  for (const auto& [handle, stream] : Streams::all()) {
    Capture* capture = stream->capture.get();
    if (!capture) continue;
    const bool forbids = capture->thread == &thread
                             ? capture->mode != cudaStreamCaptureModeRelaxed
                             : capture->mode == cudaStreamCaptureModeGlobal &&
                                   thread.capture_mode == cudaStreamCaptureModeGlobal;
    if (forbids) capture->refuse(cudaErrorStreamCaptureUnsupported, "a stream is being captured");
  }
}

void observe_wait(Activity activity, const std::function<void()>& wait) {
  activity.correlation = this_thread().correlation;
  activity.start_ns = observed_ns();
  wait();
  activity.end_ns = observed_ns();
  tell(activity);
}

}  // namespace stepscope::rig
