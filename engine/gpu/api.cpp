#include <stepscope/cuda.hpp>

#include <utility>

#include "engine/core/errors.h"
#include "engine/core/tracer.h"
#include "engine/gpu/loading.h"
#include "engine/gpu/streams.h"
#include "engine/gpu/transfer.h"

namespace stepscope::cuda {
namespace {

namespace gpu = engine::gpu;

// A graph keeps no streams or events, so a function that uses them is not compiled.
template <class Work>
decltype(auto) run(std::string_view operation, const Work& work) {
  engine::graph_break(operation);
  return gpu::naming_errors(operation, work);
}

}  // namespace

bool is_available() { return gpu::why_unavailable().empty(); }

std::string why_unavailable() { return gpu::why_unavailable(); }

int device_count() { return is_available() ? gpu::runtime().device_count() : 0; }

void synchronize(Device device) {
  gpu::expect_available(device, "synchronize");
  run("synchronize", [&] { gpu::runtime().synchronize_device(device.index()); });
}

Tensor pin(const Tensor& tensor, Device device) {
  if (!tensor.device().is_cpu()) engine::fail("pin", "the tensor is on {}", tensor.device());
  gpu::expect_available(device, "pin");
  return run("pin", [&] { return gpu::pinned_copy(tensor); });
}

Stream::Stream(Device device) {
  gpu::expect_available(device, "Stream");
  queue_ = run("Stream", [&] { return gpu::borrow_queue(device.index(), gpu::Purpose::ordinary); });
}

Stream Stream::current(Device device) {
  gpu::expect_available(device, "Stream::current");
  return Stream{std::make_shared<const gpu::Queue>(gpu::current_queue(device))};
}

Device Stream::device() const { return Device::cuda(queue_->device); }

CUstream_st* Stream::native_handle() const { return queue_->stream; }

bool Stream::operator==(const Stream& other) const { return *queue_ == *other.queue_; }

void Stream::wait(const Stream& other) const {
  run("Stream::wait", [&] { gpu::wait_for(*queue_, *other.queue_); });
}

void Stream::wait(const Event& event) const {
  run("Stream::wait", [&] { event.event_->hold_back(*queue_); });
}

bool Stream::is_idle() const {
  return run("Stream::is_idle", [&] { return gpu::runtime().is_idle(*queue_); });
}

void Stream::synchronize() const {
  run("Stream::synchronize", [&] { gpu::runtime().synchronize(*queue_); });
}

StreamScope::StreamScope(Stream stream)
    : stream_{std::move(stream)},
      outer_{run("StreamScope", [&] { return gpu::set_current_queue(*stream_.queue_).stream; })} {}

StreamScope::~StreamScope() { gpu::set_current_queue({stream_.queue_->device, outer_}); }

Event::Event(const Stream& stream, EventOptions options)
    : device_{stream.device()}, has_timing_{options.timing} {
  run("Event", [&] {
    event_ = gpu::runtime().make_event(device_.index(), has_timing_);
    event_->record(*stream.queue_);
  });
}

bool Event::is_done() const {
  return run("Event::is_done", [&] { return event_->is_done(); });
}

void Event::synchronize() const {
  run("Event::synchronize", [&] { event_->synchronize(); });
}

double Event::milliseconds_since(const Event& start) const {
  constexpr std::string_view operation = "Event::milliseconds_since";
  if (!has_timing_ || !start.has_timing_) {
    engine::fail(operation, "both events need {{.timing = true}}");
  }
  if (device_ != start.device_) {
    engine::fail(operation, "the events are on {} and on {}", start.device_, device_);
  }
  return run(operation, [&] {
    start.event_->synchronize();
    event_->synchronize();
    return event_->milliseconds_since(*start.event_);
  });
}

}  // namespace stepscope::cuda
