// The runtime's calls for events.
#include <cuda_runtime_api.h>

#include "tests/rig/machine/streams.h"

using namespace stepscope::rig;

namespace {

struct Event : Position {
  std::uint32_t id;
  int device;
  unsigned flags;
  std::uint64_t record = 0;

  Activity activity(Activity::Kind kind, const Stream* stream) const {
    return {.kind = kind,
            .device = stream ? stream->device : device,
            .stream = stream ? stream->id : 0,
            .event = id,
            .event_sync = record};
  }
};

using Events = Handles<cudaEvent_t, Event>;

cudaError_t creating(const char* name, cudaEvent_t* event, unsigned flags) {
  return api(name, [&] {
    static std::uint32_t last_id = 0;
    *event = Events::add({{}, ++last_id, this_thread().device, flags});
  });
}

const Tasks& awaited_in(const Event& event) {
  if (event.capture) event.capture->refuse(cudaErrorCapturedEvent, "the event was captured");
  refuse_during_capture();
  return event.tasks;
}

void record(Event& event, Stream& stream) {
  static std::uint64_t last_record = 0;
  require(event.device == stream.device, cudaErrorInvalidResourceHandle,
          "the event and the stream are of different devices");
  if (stream.capture) {
    stream.capture->check_valid();
    static_cast<Position&>(event) = {{}, stream.capture, stream.nodes};
    return;
  }
  event.record = ++last_record;
  observe_wait(event.activity(Activity::Kind::event_record, &stream), [&] { stream.submit({}); });
  static_cast<Position&>(event) = {stream.tasks};
}

// Waiting for a captured event draws the stream into that capture.
void wait_in_capture(Stream& stream, const Event& event) {
  if (!event.capture) {
    if (event.tasks.empty()) return;
    stream.capture->refuse(cudaErrorStreamCaptureIsolation,
                           "a captured stream waits for work outside its capture");
  }
  require(!event.capture->has_ended, cudaErrorInvalidValue, "the event's capture has ended");
  event.capture->check_valid();
  if (stream.is_legacy)
    event.capture->refuse(cudaErrorStreamCaptureImplicit, "the legacy stream cannot be captured");
  if (stream.capture && stream.capture != event.capture)
    stream.capture->refuse(cudaErrorStreamCaptureMerge, "the event is of another capture");
  stream.capture = event.capture;
  stream.nodes.insert(event.nodes.begin(), event.nodes.end());
}

}  // namespace

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return creating(__func__, event, cudaEventDefault);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return creating(__func__, event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api(__func__, [&] { Events::remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api(__func__, [&] { record(*Events::at(event), *find_stream(stream)); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t handle, unsigned flags) {
  return api(__func__, [&] {
    require(flags == cudaEventWaitDefault, cudaErrorNotSupported, "the rig has no external waits");
    const auto stream = find_stream(stream_handle);
    const auto event = Events::at(handle);
    if (stream->capture || event->capture) {
      wait_in_capture(*stream, *event);
      return;
    }
    observe_wait(event->activity(Activity::Kind::stream_wait_event, stream.get()), [&] {
      stream->tasks.insert(stream->tasks.end(), event->tasks.begin(), event->tasks.end());
      stream->submit({});
    });
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  return api(__func__, [&] {
    const auto event = Events::at(handle);
    observe_wait(event->activity(Activity::Kind::event_sync, nullptr),
                 [&] { finish(awaited_in(*event)); });
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return api(__func__, [&] { query(awaited_in(*Events::at(event))); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api(__func__, [&] {
    const auto time_of = [](const Event& event) {
      require(!(event.flags & cudaEventDisableTiming) && !awaited_in(event).empty(),
              cudaErrorInvalidResourceHandle, "an event has no timing, or was never recorded");
      query(event.tasks);
      return event.tasks.front()->done_at;
    };
    const auto started_at = time_of(*Events::at(start));
    *milliseconds =
        std::chrono::duration<float, std::milli>{time_of(*Events::at(end)) - started_at}.count();
  });
}
