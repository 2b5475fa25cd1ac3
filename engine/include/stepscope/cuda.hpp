// GPUs, streams and events. It needs no CUDA header or library: the back end is loaded on demand.
#pragma once

#include <stepscope/device.hpp>
#include <stepscope/tensor.hpp>

#include <memory>
#include <string>

struct CUstream_st;  // NOLINT(readability-identifier-naming): CUDA's own name.

namespace stepscope::engine::gpu {
class Event;
struct Queue;
}  // namespace stepscope::engine::gpu

namespace stepscope::cuda {

bool is_available();
// "no NVIDIA driver is installed", say. Empty if CUDA is available.
std::string why_unavailable();
int device_count();

// Waits for all streams of the GPU.
void synchronize(Device device = Device::cuda());

// A copy of a CPU tensor, with no history, in memory that a GPU can read while the host goes on.
Tensor pin(const Tensor& tensor, Device device = Device::cuda());

class Event;

// A queue of work on one GPU. Operators go to their thread's current stream, and streams run at the
// same time unless one is told to wait. Copies of a handle are the same stream.
class Stream {
 public:
  // A new stream.
  explicit Stream(Device device = Device::cuda());
  static Stream current(Device device = Device::cuda());

  Device device() const;
  // A cudaStream_t, for kernels of your own.
  CUstream_st* native_handle() const;
  bool operator==(const Stream& other) const;

  // What is queued here from now on runs after all that is there now. The host does not wait.
  void wait(const Stream& other) const;
  void wait(const Event& event) const;

  bool is_idle() const;
  void synchronize() const;

 private:
  friend class Event;
  friend class StreamScope;
  explicit Stream(std::shared_ptr<const engine::gpu::Queue> queue) : queue_{std::move(queue)} {}

  std::shared_ptr<const engine::gpu::Queue> queue_;
};

// While one lives, the stream is this thread's current one for its GPU.
class StreamScope {
 public:
  explicit StreamScope(Stream stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  Stream stream_;
  CUstream_st* outer_;
};

struct EventOptions {
  bool timing = false;
};

// The end of what a stream had been given when the event was made.
class Event {
 public:
  explicit Event(const Stream& stream = Stream::current(), EventOptions options = {});

  bool is_done() const;
  void synchronize() const;
  // The GPU's time between two events with timing. It waits for both.
  double milliseconds_since(const Event& start) const;

 private:
  friend class Stream;

  std::shared_ptr<engine::gpu::Event> event_;
  Device device_;
  bool has_timing_;
};

}  // namespace stepscope::cuda
